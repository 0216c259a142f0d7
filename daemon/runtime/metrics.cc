#include "daemon/runtime/metrics.h"

#include <httplib.h>
#include <prometheus/text_serializer.h>

#include "common/options.h"
#include "common/unique_fd.h"

namespace weft {
namespace {

constexpr int kHttpThreads = 3;
// Short, so that a silent client cannot hold up a shutdown.
constexpr std::chrono::seconds kHttpPatience{1};

}  // namespace

void Scrape::family(const std::string& name, const std::string& help) {
  using prometheus::MetricType;
  families_.push_back({.name = name,
                       .help = help,
                       .type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
}

void Scrape::add(Labels labels, double value) {
  auto& series = families_.back().metric.emplace_back();
  for (const auto& [name, text] : labels) {
    if (!text.empty()) series.label.push_back({name, text});
  }
  series.gauge.value = value;
  series.counter.value = value;
}

std::string Scrape::text() const { return prometheus::TextSerializer().Serialize(families_); }

MetricsServer::MetricsServer(EventLoop& loop, const Address& address,
                             std::function<void(Scrape&)> collect)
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

  server_->Get("/metrics", [&loop, collect = std::move(collect)](const httplib::Request& /*unused*/,
                                                                 httplib::Response& reply) {
    Scrape scrape;
    scrape.family("weft_build_info", "The version of this program.");
    scrape.add({{"version", version()}}, 1);
    loop.call([&] { collect(scrape); });
    reply.set_content(scrape.text(), "text/plain; version=0.0.4; charset=utf-8");
  });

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
