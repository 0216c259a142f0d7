#include "daemon/runtime/metrics.h"

#include <httplib.h>
#include <prometheus/text_serializer.h>

#include <ctime>
#include <fstream>

#include "common/options.h"
#include "common/unique_fd.h"

namespace weft {
namespace {

constexpr int kHttpThreads = 3;
// Short, so that a silent client cannot hold up a shutdown.
constexpr std::chrono::seconds kHttpPatience{1};

void collect_process(Scrape& scrape, double started_at) {
  scrape.family("weft_build_info", "The version of this program.");
  scrape.add({{"version", version()}}, 1);
  scrape.family("process_start_time_seconds", "When this daemon started.");
  scrape.add({}, started_at);
  scrape.family("process_cpu_seconds_total", "CPU time of this daemon, without its workers.");
  scrape.add({}, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  double mapped_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  scrape.family("process_resident_memory_bytes", "Memory of this daemon, without its workers.");
  scrape.add({}, resident_pages * getpagesize());
}

}  // namespace

void Scrape::family(const std::string& name, const std::string& help) {
  using prometheus::MetricType;
  write_family();
  prometheus::MetricFamily& family = family_.front();
  family.name = name;
  family.help = help;
  family.type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
}

void Scrape::add(Labels labels, double value) {
  auto& series = family_.front().metric.emplace_back();
  series.gauge.value = value;
  series.counter.value = value;
  label(labels);
}

void Scrape::label(Labels labels) {
  auto& present = family_.front().metric.back().label;
  present.reserve(present.size() + labels.size());
  for (const auto& [name, text] : labels) {
    if (!text.empty()) present.push_back({name, text});
  }
}

void Scrape::write_family() {
  if (!family_.front().name.empty()) prometheus::TextSerializer().Serialize(text_, family_);
  family_.front().metric.clear();
}

std::string Scrape::finish() && {
  write_family();
  return std::move(text_).str();
}

MetricsServer::MetricsServer(EventLoop& loop, const Address& address,
                             std::function<void(Scrape&)> collect, ListAgents list_agents)
    : loop_(loop), server_(std::make_unique<httplib::Server>()), port_(address.port) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(kHttpThreads); };
  server_->set_keep_alive_max_count(1)
      .set_keep_alive_timeout(kHttpPatience.count())
      .set_read_timeout(kHttpPatience)
      .set_payload_max_length(0)
      // The library's default, SO_REUSEPORT, would let two daemons split one port's scrapes.
      .set_socket_options([](int socket) {
        const int on = 1;
        setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
      });

  using httplib::Request;
  using httplib::Response;
  server_->Get("/metrics", [collect = std::move(collect), started_at = unix_now()](
                               const Request& /*unused*/, Response& reply) {
    Scrape scrape;
    collect_process(scrape, started_at);
    collect(scrape);
    reply.body = std::move(scrape).finish();
    reply.set_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
  });
  // Says only that the loop turns: a restart would mend neither the fabric nor a lost peer.
  server_->Get("/healthz", [&loop](const Request& /*unused*/, Response& reply) {
    loop.call([] {});
    reply.set_content("ok\n", "text/plain");
  });
  if (list_agents) {
    server_->Get(
        "/agents", [&loop, list = std::move(list_agents)](const Request& request, Response& reply) {
          const std::string own_host = Address::parse(request.get_header_value("Host"), 0).host;
          loop.call([&] { reply.set_content(list(own_host), "application/json"); });
        });
  }

  if (port_ == 0) {
    port_ = server_->bind_to_any_port(address.host);
  } else if (!server_->bind_to_port(address.host, port_)) {
    port_ = -1;
  }
  checked(port_, "cannot serve metrics on " + address.to_string());
  listener_ = std::thread([this] { server_->listen_after_bind(); });
  // Until then stop() would do nothing.
  while (!server_->is_running()) std::this_thread::yield();
}

MetricsServer::~MetricsServer() {
  loop_.stop();
  server_->stop();
  listener_.join();
}

}  // namespace weft
