#pragma once

#include <array>
#include <map>
#include <string>

#include "daemon/agent/worker.h"
#include "daemon/node/port_errors.h"
#include "daemon/runtime/metrics.h"

namespace weft::agent {

// The latest routine reading of each rail, and of the ring over all of the node's GPUs.
class Gauges {
 public:
  explicit Gauges(std::string node) : node_(std::move(node)) {}

  // Starts series for new paths, and ends those of paths that have gone.
  void set_inventory(const v1::Inventory& inventory);
  void record(const TaskResult& result, double now);
  void collect(Scrape& scrape) const;
  void collect_ports(Scrape& scrape, const std::vector<node::PortErrors>& ports) const;

 private:
  struct Path {
    std::vector<v1::Measurement> rows;  // none after a failure
    double succeeded_at = 0;
    double line_rate = 0;
    std::array<double, v1::Outcome_ARRAYSIZE> outcomes{};
  };

  std::string node_;
  int gpus_ = 0;
  std::map<std::string, Path> paths_;  // by rail; "" is the node's own GPUs
};

}  // namespace weft::agent
