#include "daemon/agent/agent.h"

#include <absl/strings/str_join.h>
#include <google/protobuf/util/message_differencer.h>
#include <spdlog/spdlog.h>
#include <sys/prctl.h>

#include <random>

#include "common/channel/channel.h"
#include "common/enum_name.h"
#include "common/node_name.h"
#include "common/options.h"
#include "common/text.h"
#include "daemon/agent/controller_link.h"
#include "daemon/agent/gauges.h"
#include "daemon/agent/order_run.h"

namespace weft::agent {
namespace {

using google::protobuf::util::MessageDifferencer;

// Connects what the node knows, what the controller orders and what Prometheus reads.
class Agent final : private OrderRun::Owner {
 public:
  Agent(EventLoop& loop, const Options& options)
      : loop_(loop),
        options_(options),
        controller_(Address::parse(options.controller, kControllerPort)),
        work_dir_(std::filesystem::absolute(options.node.run_dir) / "scratch"),
        node_(node::Node::watch(options.node, [this] { loop_.post([this] { look(); }); })),
        gauges_(options.node.name),
        metrics_(loop, Address::parse(options.metrics, kAgentMetricsPort),
                 [this](Scrape& scrape) { loop_.call([&] { collect(scrape); }); }) {
    // Whatever is there was left by an agent that was killed.
    std::filesystem::remove_all(work_dir_);
    std::filesystem::create_directory(work_dir_);
    std::filesystem::permissions(work_dir_, std::filesystem::perms::owner_all);
    spdlog::info("agent {} serves metrics on port {}", options.node.name, metrics_.port());
    look();
  }

 private:
  // Acts on any change in the node, and tells the controller.
  void look() {
    if (run_) run_->give_way_if_needed();
    const auto inventory = node_->inventory();
    if (!inventory) return;
    v1::AgentMessage news;
    if (!MessageDifferencer::Equals(*inventory, inventory_)) {
      *news.mutable_inventory() = inventory_ = *inventory;
      gauges_.set_inventory(inventory_);
    }
    if (const auto now = node_->occupancy(); !MessageDifferencer::Equals(now, occupancy_)) {
      *news.mutable_occupancy() = occupancy_ = now;
      const auto& reasons = now.reasons();
      spdlog::info("the node is {}",
                   reasons.empty() ? "idle" : "busy: " + printable(absl::StrJoin(reasons, "; ")));
    }
    if (!link_) return dial_controller();
    if (news.has_inventory() || news.has_occupancy()) send(std::move(news));
  }

  void dial_controller() {
    link_ = std::make_unique<ControllerLink>(
        loop_, controller_, options_.security,
        ControllerLink::Handlers{
            .opened = [this] { say_hello(); },
            .received = [this](const v1::ControllerMessage& message) { obey(message); },
            .closed = [this](const std::string& reason) { on_closed(reason); }});
  }

  void say_hello() {
    v1::AgentMessage message;
    v1::Hello& hello = *message.mutable_hello();
    hello.set_protocol(v1::PROTOCOL_CURRENT);
    hello.set_version(version());
    hello.set_node(options_.node.name);
    hello.set_instance(instance_);
    hello.set_switch_name(options_.switch_name);
    hello.set_metrics_port(metrics_.port());
    *message.mutable_inventory() = inventory_;
    *message.mutable_occupancy() = occupancy_;
    send(std::move(message));
  }

  void on_closed(const std::string& reason) {
    if (run_) run_->stop_all(v1::OUTCOME_ERROR, "the controller was lost");
    if (std::exchange(connected_, false) || reason != last_complaint_) {
      spdlog::warn("no controller at {}, and will keep trying: {}", controller_.to_string(),
                   printable(reason));
    }
    last_complaint_ = reason;
  }

  void obey(const v1::ControllerMessage& message) {
    if (!std::exchange(connected_, true)) spdlog::info("connected to {}", controller_.to_string());
    if (message.has_order()) take(message.order());
    if (!run_) return;
    for (const v1::Gathered& gathered : message.gathered()) run_->deliver(gathered);
    for (const auto probe : message.cancel()) run_->cancel(probe);
  }

  void take(const v1::Order& order) {
    if (run_) {
      v1::AgentMessage refusal;
      for (const v1::Task& task : order.tasks()) {
        v1::Report& report = *refusal.add_reports();
        report.set_probe(task.probe());
        report.set_outcome(v1::OUTCOME_ERROR);
        report.set_detail("an earlier worker has not ended");
      }
      return send(std::move(refusal));
    }
    run_ = std::make_unique<OrderRun>(
        OrderRun::Setting{loop_, inventory_, work_dir_, options_.start_timeout}, order,
        static_cast<OrderRun::Owner&>(*this));
    node_->acquire(order.forced(), [this](const std::shared_ptr<node::Lease>& lease) {
      loop_.post([this, lease] { run_->begin(lease); });
    });
  }

  void send(v1::AgentMessage message) override { link_->send(std::move(message)); }

  void on_result(const TaskResult& result, bool on_demand) override {
    const v1::Report& report = result.report;
    const bool is_trouble =
        report.outcome() >= v1::OUTCOME_HUNG && report.outcome() <= v1::OUTCOME_ERROR;
    spdlog::log(is_trouble ? spdlog::level::warn : spdlog::level::debug,
                "probe of {}{}: {} {} (waited for a CPU {:.0f}% of the time)",
                printable(result.task.nodes()),
                result.task.has_rail() ? fmt::format(" on rail {}", result.task.rail()) : "",
                enum_name(report.outcome()),
                report.outcome() == v1::OUTCOME_OK ? format_bandwidth(report.bus_bandwidth())
                                                   : report.detail(),
                100 * report.starved_ratio());
    if (!on_demand) gauges_.record(result, unix_now());
  }

  void on_order_done() override { run_.reset(); }

  void collect(Scrape& scrape) const {
    const std::string& node = options_.node.name;
    gauges_.collect(scrape);
    gauges_.collect_ports(scrape, node_->port_errors());
    scrape.family("weft_agent_connected", "1 while the agent has a stream to the controller.");
    scrape.add({{"node", node}}, connected_ ? 1 : 0);
    scrape.family("weft_gpu_info", "The node's GPUs; UUID joins dcgm-exporter's series.");
    for (const v1::Gpu& gpu : inventory_.gpus()) {
      scrape.add({{"node", node},
                  {"gpu", std::to_string(gpu.index())},
                  {"UUID", gpu.uuid()},
                  {"model", gpu.model()}},
                 1);
    }
  }

  EventLoop& loop_;
  const Options& options_;
  const Address controller_;
  const std::filesystem::path work_dir_;
  const std::uint64_t instance_ = std::mt19937_64(std::random_device{}())();

  std::unique_ptr<node::Node> node_;
  v1::Inventory inventory_;
  v1::Occupancy occupancy_;
  Gauges gauges_;
  MetricsServer metrics_;

  std::unique_ptr<ControllerLink> link_;
  bool connected_ = false;
  std::string last_complaint_;
  std::unique_ptr<OrderRun> run_;
};

}  // namespace

void validate(const Options& options) {
  validate_name("node", options.node.name);
  if (!options.switch_name.empty()) validate_name("switch", options.switch_name);
  Address::parse(options.controller, kControllerPort);
  Address::parse(options.metrics, kAgentMetricsPort);
  client_credentials(options.security);
}

void run(const Options& options) {
  validate(options);
  // An MPI worker whose parent dies becomes our child, so that we can see it end.
  checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt orphaned workers");
  EventLoop loop;
  Agent agent(loop, options);
  loop.run();
}

}  // namespace weft::agent
