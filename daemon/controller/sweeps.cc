#include "daemon/controller/sweeps.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "bench_core/sweep/spec.h"
#include "common/nccl_tuning.h"

namespace weft::controller {
namespace {

constexpr size_t kMaxNoteBytes = 200;

std::vector<Node*> nodes_for(Fleet& fleet, const v1::SweepRequest& request) {
  bench::validate(request.spec());
  for (const auto& [name, value] : request.nccl_tuning()) validate_nccl_tuning(name, value);
  if (request.note().size() > kMaxNoteBytes) {
    throw std::invalid_argument(fmt::format("a note may hold at most {} bytes", kMaxNoteBytes));
  }
  std::vector<Node*> nodes = fleet.select(request.nodes());
  if (nodes.empty()) throw std::invalid_argument("no agent has connected yet");
  const auto runs_nccl = [](const Node* node) {
    return node->inventory().backend() == v1::BACKEND_NCCL;
  };
  if (!request.nccl_tuning().empty() && std::ranges::none_of(nodes, runs_nccl)) {
    throw std::invalid_argument("--nccl means nothing on these nodes, which run MPI");
  }
  return nodes;
}

void require_groups(const v1::SweepPlan& plan) {
  if (plan.groups() > 0) return;
  std::string reasons;
  for (const v1::SkippedNodes& entry : plan.skipped()) {
    reasons += fmt::format("; {:.200}: {}", entry.nodes(), entry.reason());
  }
  throw std::invalid_argument(fmt::format("nothing can be measured{:.2000}", reasons));
}

}  // namespace

Sweeps::Sweeps(EventLoop& loop, Fleet& fleet, Archive& archive,
               std::function<void()> on_nodes_freed)
    : loop_(loop), fleet_(fleet), archive_(archive), on_nodes_freed_(std::move(on_nodes_freed)) {}

v1::SweepPlan Sweeps::plan(const v1::SweepRequest& request) {
  return plan_of({nodes_for(fleet_, request), request, fleet_.topology()}, request.spec(), true);
}

std::uint64_t Sweeps::submit(const v1::SweepRequest& request) {
  if (sweeps_.size() >= kMaxQueued) {
    throw std::invalid_argument(fmt::format(
        "{} sweeps are waiting already; 'weft history' lists them, and 'weft cancel' stops one",
        kMaxQueued));
  }
  std::vector<Node*> nodes = nodes_for(fleet_, request);
  v1::Run run;
  *run.mutable_request() = request;
  *run.mutable_plan() = plan_of({nodes, request, fleet_.topology()}, request.spec(), false);
  require_groups(run.plan());
  run.set_submitted(unix_now());
  run.set_waits_for(obstacle(nodes));
  archive_.add(run);
  for (Node* node : nodes) ++node->sweeps;
  const std::uint64_t id = run.id();
  sweeps_.push_back({std::move(run), std::move(nodes)});
  start_those_ready();
  return id;
}

std::string Sweeps::obstacle(const std::vector<Node*>& nodes) const {
  const std::unordered_set<const Node*> wanted(nodes.begin(), nodes.end());
  for (const auto& other : std::views::reverse(sweeps_)) {
    if (std::ranges::any_of(other.nodes, [&](Node* node) { return wanted.contains(node); })) {
      return fmt::format("run {}", other.run.id());
    }
  }
  return "the round in progress";
}

void Sweeps::cancel(std::uint64_t id) {
  const auto sweep = std::ranges::find(sweeps_, id, [](const Sweep& s) { return s.run.id(); });
  if (sweep == sweeps_.end()) return;
  if (sweep->running) return sweep->running->cancel();
  sweep->run.set_state(v1::RUN_STATE_CANCELLED);
  sweep->run.set_ended(unix_now());
  try {
    archive_.append(id, {}, &sweep->run);
  } catch (const std::runtime_error& error) {
    spdlog::warn("cancelled run {} will show as interrupted: {}", id, error.what());
  }
  remove(*sweep);
}

void Sweeps::start_those_ready() {
  std::unordered_set<const Node*> spoken_for;
  for (Sweep& sweep : sweeps_) {
    const bool blocked = std::ranges::any_of(sweep.nodes, [&](const Node* node) {
      return node->batch != nullptr || spoken_for.contains(node);
    });
    if (!sweep.running && !blocked) start(sweep);
    spoken_for.insert(sweep.nodes.begin(), sweep.nodes.end());
  }
}

void Sweeps::start(Sweep& sweep) {
  // Nodes may have come and gone while it waited.
  Schedule schedule(sweep.nodes, sweep.run.request(), fleet_.topology());
  try {
    *sweep.run.mutable_plan() = plan_of(schedule, sweep.run.request().spec(), false);
  } catch (const std::invalid_argument& error) {
    spdlog::warn("sweep {} cannot start: {}", sweep.run.id(), error.what());
    schedule = Schedule({}, sweep.run.request(), {});
  }
  sweep.running = std::make_unique<SweepRun>(loop_, archive_, sweep.run, std::move(schedule),
                                             [this, &sweep] { remove(sweep); });
}

void Sweeps::remove(Sweep& sweep) {
  for (Node* node : sweep.nodes) --node->sweeps;
  sweeps_.remove_if([&](const Sweep& other) { return &other == &sweep; });
  start_those_ready();
  on_nodes_freed_();
}

std::vector<std::uint64_t> Sweeps::active() const {
  std::vector<std::uint64_t> ids;
  ids.reserve(sweeps_.size());
  for (const Sweep& sweep : sweeps_) ids.push_back(sweep.run.id());
  return ids;
}

v1::Run Sweeps::as_it_stands(v1::Run archived) const {
  const auto is_it = [&](const Sweep& sweep) { return sweep.run.id() == archived.id(); };
  if (archived.ended() == 0 && std::ranges::none_of(sweeps_, is_it)) {
    archived.set_state(v1::RUN_STATE_INTERRUPTED);
  }
  return archived;
}

}  // namespace weft::controller
