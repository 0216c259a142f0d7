#include "bench/model_node.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "bench_core/sweep/spec.h"
#include "common/topology/hostlist.h"

namespace weft::model {
namespace {

constexpr size_t kUniqueIdBytes = 128;
constexpr double kLatencySeconds = 20e-6;

v1::Inventory inventory_of(const diagnosis::NodeInfo& node, int number) {
  v1::Inventory inventory;
  inventory.set_backend(v1::BACKEND_NCCL);
  inventory.set_hardware("8 x model GPU, 8 x 200 Gb/s");
  inventory.set_pairing_key("NCCL 2.28.9 over InfiniBand");
  for (const char* component : {"driver", "NCCL", "kernel"}) {
    (*inventory.mutable_versions())[component] = "100.200.300-model";
  }
  for (const char* setting : {"NCCL_IB_TIMEOUT=20", "NCCL_SOCKET_IFNAME=eth0", "NCCL_IB_SL=1"}) {
    inventory.add_settings(setting);
  }
  for (const int index : node.gpus) {
    v1::Gpu& gpu = *inventory.add_gpus();
    gpu.set_index(index);
    gpu.set_uuid(fmt::format("GPU-{:028}-{:07}", number, index));
    gpu.set_model("Model GPU with 80 GB of memory");
    gpu.set_pci_address(fmt::format("0000:{}b:00.0", index));
    gpu.set_nvlinks(18);
  }
  for (const diagnosis::RailInfo& info : node.rails) {
    v1::Rail& rail = *inventory.add_rails();
    rail.set_index(info.index);
    rail.set_name(info.name);
    rail.set_line_rate(info.line_rate);
    rail.set_rdma(true);
    rail.set_mtu(4096);
    rail.set_firmware("28.39.1002");
    rail.set_pcie("x16 at 32 GT/s");
  }
  return inventory;
}

v1::ProbeFacts facts_of(const v1::Task& task) {
  v1::ProbeFacts facts;
  if (task.process_count() > 1) {
    facts.set_network("IB");
    facts.add_nics(fmt::format("ib{}", task.rail()));
    facts.set_gpu_direct(true);
  } else {
    facts.add_local_transports("P2P");
  }
  for (const auto index : task.gpus()) {
    v1::GpuLoad& load = *facts.add_gpus();
    load.set_index(index);
    load.set_pcie_generation(5);
    load.set_pcie_width(16);
  }
  return facts;
}

void contribute(const v1::Task& task, bool gate, v1::AgentMessage& reply) {
  v1::Contribution& contribution = *reply.add_contributions();
  contribution.set_probe(task.probe());
  contribution.set_gate(gate);
  if (!gate && task.process_rank() == 0) contribution.set_data(std::string(kUniqueIdBytes, 'x'));
}

v1::Report& add_report(std::uint64_t probe, v1::Outcome outcome, v1::AgentMessage& reply) {
  v1::Report& report = *reply.add_reports();
  report.set_probe(probe);
  report.set_outcome(outcome);
  return report;
}

void add_rows(const v1::Task& task, double bandwidth, v1::AgentMessage& reply) {
  for (const std::uint64_t bytes : bench::sizes(task.spec())) {
    v1::Row& row = *reply.add_rows();
    row.set_probe(task.probe());
    v1::Measurement& measurement = *row.mutable_measurement();
    measurement.set_backend(v1::BACKEND_NCCL);
    measurement.set_scope(task.process_count() > 1 ? v1::SCOPE_NETWORK : v1::SCOPE_NODE);
    measurement.set_ranks(task.process_count() * task.gpus_size());
    measurement.set_size_bytes(bytes);
    measurement.set_count(bytes / sizeof(float));
    measurement.set_time_seconds(kLatencySeconds + static_cast<double>(bytes) / bandwidth);
    measurement.set_bus_bandwidth(static_cast<double>(bytes) / measurement.time_seconds());
    measurement.set_algorithm_bandwidth(measurement.bus_bandwidth());
    measurement.set_samples(5);
    measurement.set_wrong(0);
  }
}

}  // namespace

v1::AgentMessage Node::greet() {
  work_.clear();
  const diagnosis::NodeInfo info = fabric_.describe(index_);
  v1::AgentMessage message;
  v1::Hello& hello = *message.mutable_hello();
  hello.set_protocol(v1::PROTOCOL_CURRENT);
  hello.set_node(info.name);
  hello.set_switch_name(fmt::format("leaf{}", index_ / fabric_.design.per_leaf));
  hello.set_instance(index_);
  message.mutable_occupancy();
  *message.mutable_inventory() = inventory_of(info, index_);
  return message;
}

// As on NCCL: the unique id, the gate, and then the reports, each for all rails together.
v1::AgentMessage Node::answer(const v1::ControllerMessage& message) {
  v1::AgentMessage reply;
  if (message.has_order()) on_demand_ = message.order().on_demand();
  for (const v1::Task& task : message.order().tasks()) {
    const bool meets = task.process_count() > 1;
    work_[task.probe()] = {task, int{meets} + int{task.gated()}};
    if (meets) contribute(task, false, reply);
  }
  for (const v1::Gathered& gathered : message.gathered()) {
    const auto work = work_.find(gathered.probe());
    if (work != work_.end() && --work->second.exchanges_left > 0) {
      contribute(work->second.task, true, reply);
    }
  }
  for (const auto probe : message.cancel()) {
    if (work_.erase(probe) > 0) add_report(probe, v1::OUTCOME_CANCELLED, reply);
  }
  const auto has_met = [](const auto& entry) { return entry.second.exchanges_left == 0; };
  if (std::ranges::all_of(work_, has_met)) {
    for (const auto& [probe, work] : std::exchange(work_, {})) finish(work.task, reply);
  }
  return reply;
}

void Node::finish(const v1::Task& task, v1::AgentMessage& reply) {
  v1::Report& report = add_report(task.probe(), v1::OUTCOME_OK, reply);
  report.set_latency_seconds(kLatencySeconds);
  *report.mutable_facts() = facts_of(task);
  // The controller takes the first rank's figure.
  if (task.process_rank() != 0) return;
  report.set_bus_bandwidth(read(task));
  if (on_demand_) add_rows(task, report.bus_bandwidth(), reply);
}

// Each probe meets the model alone, so no uplink is ever full.
double Node::read(const v1::Task& task) {
  constexpr unsigned kMostNamed = 3;
  diagnosis::Probe probe{task.process_count() > 1 ? v1::SCOPE_NETWORK : v1::SCOPE_NODE};
  const std::vector<std::string> nodes = task.process_count() <= kMostNamed
                                             ? expand_hostlist(task.nodes())
                                             : std::vector{diagnosis::model::node_name(index_)};
  for (const std::string& node : nodes) {
    for (const auto gpu : task.gpus()) probe.ranks.push_back({node, static_cast<int>(gpu)});
  }
  return fabric_.run({probe}).front().bus_bandwidth;
}

}  // namespace weft::model
