#pragma once

#include <prometheus/metric_family.h>

#include <functional>
#include <memory>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "common/channel/address.h"
#include "daemon/runtime/event_loop.h"

namespace httplib {
class Server;
}

namespace weft {

// One scrape, built afresh from present state so that a series ends with its subject.
class Scrape {
 public:
  // Labels with empty values are left out.
  using Labels = std::initializer_list<std::pair<const char*, std::string>>;

  // Starts a family, which is a counter if its name ends in "_total" and else a gauge.
  void family(const std::string& name, const std::string& help);
  // Adds a series to the latest family.
  void add(Labels labels, double value);
  // Adds labels to the latest series.
  void label(Labels labels);
  std::string finish() &&;

 private:
  // A series takes five times the memory of its text, so only one family is kept in that form.
  void write_family();

  std::vector<prometheus::MetricFamily> family_{1};  // the serializer takes a list
  std::ostringstream text_;
};

// Serves /metrics, /healthz and perhaps /agents, from threads of its own.
class MetricsServer {
 public:
  // Gives Prometheus' list of targets, to a client that knows this machine as `own_host`.
  using ListAgents = std::function<std::string(const std::string& own_host)>;

  // `collect` runs on one of those threads, and `list_agents` on the loop.
  MetricsServer(EventLoop& loop, const Address& address, std::function<void(Scrape&)> collect,
                ListAgents list_agents = {});
  // Stops the loop too, which frees any scrape that waits for it.
  ~MetricsServer();

  int port() const { return port_; }

 private:
  EventLoop& loop_;
  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  std::thread listener_;
};

}  // namespace weft
