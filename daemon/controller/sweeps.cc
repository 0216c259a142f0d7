#include "daemon/controller/sweeps.h"

#include <absl/strings/str_join.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "bench_core/sweep/spec.h"

namespace weft::controller {
namespace {

// Empty for a node that can take part.
std::string reason_to_skip(const Node& node, const v1::SweepRequest& request) {
  if (!node.online()) return "offline";
  if (node.inventory().stuck_worker()) return "an earlier worker cannot be killed";
  if (node.busy() && !request.forced()) {
    return "busy: " + absl::StrJoin(node.occupancy.reasons(), "; ");
  }
  if (node.stored.paused() && request.nodes().empty()) return "paused";
  if (node.inventory().backend() == v1::BACKEND_NCCL && node.usable_gpus().empty()) {
    return "no GPU can be used";
  }
  return "";
}

void skip(v1::Run& run, const Node& node, const std::string& reason) {
  v1::SkippedNode& skipped = *run.add_skipped();
  skipped.set_node(node.name);
  skipped.set_reason(reason);
}

// One group over all GPUs, as a job would see them; more only where nodes cannot work together.
std::vector<Group> whole_groups(const std::vector<Node*>& nodes, v1::Run& run) {
  std::map<std::string, Group> by_key;
  for (Node* node : nodes) {
    if (const auto reason = reason_to_skip(*node, run.request()); !reason.empty()) {
      skip(run, *node, reason);
    } else {
      by_key[node->inventory().pairing_key()].members.push_back({node, node->usable_gpus()});
    }
  }
  std::vector<Group> groups;
  for (auto& [key, group] : by_key) {
    // Open MPI's own tuning often shows half of a link, so MPI keeps Weft's.
    group.site_tuned = group.members.front().node->inventory().backend() == v1::BACKEND_NCCL;
    if (group.members.size() == 1 && group.members.front().gpus.size() < 2) {
      skip(run, *group.members.front().node, "it has one rank, and no partner to measure with");
    } else {
      groups.push_back(std::move(group));
    }
  }
  return groups;
}

}  // namespace

struct Sweeps::Sweep {
  v1::Run run;
  Listener listener;
  std::vector<Node*> nodes;
  std::unique_ptr<Batch> batch;
  bool cancelled = false;

  void announce(v1::RunState state) {
    run.set_state(state);
    v1::RunEvent event;
    *event.mutable_run() = run;
    listener(std::move(event));
  }
};

Sweeps::Sweeps(EventLoop& loop, Fleet& fleet, std::function<void()> on_nodes_freed)
    : loop_(loop), fleet_(fleet), on_nodes_freed_(std::move(on_nodes_freed)) {}

Sweeps::~Sweeps() = default;

std::uint64_t Sweeps::submit(const v1::SweepRequest& request, Listener listener) {
  bench::validate(request.spec());
  if (sweeps_.size() >= kMaxQueued) {
    throw std::invalid_argument(fmt::format("{} sweeps are waiting already", kMaxQueued));
  }
  std::vector<Node*> nodes = fleet_.select(request.nodes());
  if (nodes.empty()) throw std::invalid_argument("no agent has connected yet");
  const std::uint64_t id = ++last_id_;
  Sweep& sweep = sweeps_.emplace_back(v1::Run(), std::move(listener), std::move(nodes));
  sweep.run.set_id(id);
  *sweep.run.mutable_request() = request;
  for (Node* node : sweep.nodes) ++node->sweeps;
  start_those_ready();
  if (!sweep.batch) sweep.announce(v1::RUN_STATE_QUEUED);
  return id;
}

void Sweeps::cancel(std::uint64_t id) {
  const auto sweep = std::ranges::find(sweeps_, id, [](const Sweep& s) { return s.run.id(); });
  if (sweep == sweeps_.end()) return;
  sweep->cancelled = true;
  if (sweep->batch) return sweep->batch->cancel();
  finish(*sweep, {}, {});
}

void Sweeps::start_those_ready() {
  std::unordered_set<const Node*> spoken_for;
  for (Sweep& sweep : sweeps_) {
    const bool blocked = std::ranges::any_of(sweep.nodes, [&](const Node* node) {
      return node->batch != nullptr || spoken_for.contains(node);
    });
    if (!sweep.batch && !blocked) start(sweep);
    spoken_for.insert(sweep.nodes.begin(), sweep.nodes.end());
  }
}

void Sweeps::start(Sweep& sweep) {
  std::vector<Group> groups = whole_groups(sweep.nodes, sweep.run);
  std::vector<Node*> taking_part;
  for (const Group& group : groups) {
    for (const auto& member : group.members) taking_part.push_back(member.node);
  }
  sweep.run.set_nodes(fold_names(taking_part));
  sweep.run.set_started(unix_now());
  spdlog::info("sweep {} starts on {} nodes", sweep.run.id(), taking_part.size());
  sweep.announce(v1::RUN_STATE_RUNNING);
  const auto on_row = [&sweep](const Group& group, v1::Measurement row) {
    if (group.rail) row.set_rail(*group.rail);
    v1::RunEvent event;
    event.mutable_measurements()->Add(std::move(row));
    sweep.listener(std::move(event));
  };
  sweep.batch = std::make_unique<Batch>(
      loop_, std::move(groups),
      Batch::Setting{.spec = sweep.run.request().spec(),
                     .on_demand = true,
                     .forced = sweep.run.request().forced(),
                     .on_row = on_row,
                     .on_done = [this, &sweep](const auto& probes, const auto& results) {
                       finish(sweep, probes, results);
                     }});
}

void Sweeps::finish(Sweep& sweep, const std::vector<Group>& groups,
                    const std::vector<GroupResult>& results) {
  for (size_t index = 0; index < groups.size(); ++index) {
    if (results[index].outcome == v1::OUTCOME_OK) continue;
    v1::GroupFailure& failure = *sweep.run.add_failures();
    failure.set_nodes(groups[index].hostlist());
    if (groups[index].rail) failure.set_rail(*groups[index].rail);
    failure.set_outcome(results[index].outcome);
    failure.set_detail(results[index].detail);
  }
  sweep.run.set_ended(unix_now());
  sweep.announce(sweep.cancelled ? v1::RUN_STATE_CANCELLED : v1::RUN_STATE_DONE);
  for (Node* node : sweep.nodes) --node->sweeps;
  sweeps_.remove_if([&](const Sweep& other) { return &other == &sweep; });
  start_those_ready();
  on_nodes_freed_();
}

}  // namespace weft::controller
