#include "daemon/controller/rounds.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "bench_core/sweep/spec.h"
#include "common/text.h"

namespace weft::controller {
namespace {

// Lets agents that connect or come free together share a round.
constexpr Seconds kSettle{0.1};
constexpr Seconds kSettlePerNode{100e-6};
// The diagnosis spaces some retests in time, so it is asked even when nothing has changed.
constexpr Seconds kRetestPoll{3};
// A turn that gave no evidence is repeated, but a node that never can must not keep partners busy.
constexpr int kTries = 3;
constexpr int kMostCheckRounds = 12;

}  // namespace

Rounds::Rounds(EventLoop& loop, Fleet& fleet, Assessor& assessor, Seconds interval,
               std::function<void()> on_nodes_freed)
    : loop_(loop),
      fleet_(fleet),
      assessor_(assessor),
      interval_(interval),
      on_nodes_freed_(std::move(on_nodes_freed)) {
  tick();
}

// The whole fleet falls due at once, because only rounds with many nodes can load the uplinks.
void Rounds::tick() {
  tick_.start(interval_, [this] { tick(); });
  for (const auto& [name, node] : fleet_.nodes()) make_due(node);
}

void Rounds::make_due(const Node& node) {
  due_[node.name] = kTries;
  reconsider_soon();
}

void Rounds::withdraw(Node& node) {
  if (batch_ && node.batch == batch_.get()) batch_->cancel(node);
}

void Rounds::reconsider_soon() {
  if (soon_.pending()) return;
  soon_.start(kSettle + kSettlePerNode * fleet_.nodes().size(), [this] { consider(); });
}

void Rounds::start_check(const std::shared_ptr<Check>& check) {
  checks_.push_back(check);
  if (batch_) check->on_progress("waiting for the round in progress");
  soon_.start(Seconds(0), [this] { consider(); });
}

void Rounds::consider() {
  assessor_.refresh();
  if (batch_) return;
  later_.start(kRetestPoll, [this] { consider(); });
  std::vector<std::shared_ptr<Check>> checks;
  std::erase_if(checks_, [](const auto& check) { return check.expired(); });
  for (const auto& check : checks_) checks.push_back(check.lock());

  // While an operator waits, routine probes of other nodes do too.
  const diagnosis::Occasion now = occasion(checks);
  std::vector<Group> groups = assessor_.plan(now);
  std::unordered_set<std::string> probed;
  for (const Group& group : groups) {
    for (const auto& member : group.members) probed.insert(member.node->name);
  }
  for (const auto& check : checks) {
    const auto probing = std::ranges::count_if(
        check->nodes, [&](const std::string& name) { return probed.contains(name); });
    if (probing == 0 || check->rounds == kMostCheckRounds) {
      checks_.remove_if([&](const auto& other) { return other.lock() == check; });
      check->on_settled();
      reconsider_soon();
    } else {
      check->on_progress(fmt::format("round {}: probing {} of {} nodes", ++check->rounds, probing,
                                     check->nodes.size()));
    }
  }
  if (!groups.empty()) start(std::move(groups), now);
}

diagnosis::Occasion Rounds::occasion(const std::vector<std::shared_ptr<Check>>& checks) {
  std::unordered_set<std::string> checked;
  for (const auto& check : checks) {
    checked.insert(check->nodes.begin(), check->nodes.end());
    if (check->rounds > 0) continue;
    for (const auto& name : check->nodes) due_[name] = kTries;
  }
  diagnosis::Occasion now{.time = unix_now()};
  for (const auto& [name, node] : fleet_.nodes()) {
    // A sweep's traffic disturbs shared uplinks just as a job's does.
    if (node.busy() || node.sweeps > 0) {
      now.busy.push_back(name);
    } else if (node.idle() && (!node.stored.paused() || checked.contains(name))) {
      now.idle.push_back(name);
    }
  }
  const auto idle_before = std::exchange(idle_before_, {now.idle.begin(), now.idle.end()});
  if (std::ranges::any_of(now.idle,
                          [&](const auto& name) { return !idle_before.contains(name); })) {
    for (const auto& name : std::exchange(lonely_, {})) due_.emplace(name, kTries);
  }
  for (const auto& name : now.idle) {
    const auto due = due_.find(name);
    if (due == due_.end()) continue;
    const bool is_retry = due->second < kTries;
    const bool starts_check = std::ranges::any_of(checks, [&](const auto& check) {
      return check->rounds == 0 && check->nodes.contains(name);
    });
    if (checks.empty() || starts_check || (is_retry && checked.contains(name))) {
      now.due.push_back(name);
    }
  }
  return now;
}

void Rounds::start(std::vector<Group> groups, const diagnosis::Occasion& now) {
  for (const auto& name : now.due) {
    in_round_.insert(due_.extract(name));
    lonely_.insert(name);
  }
  for (const Group& group : groups) {
    if (!group.rail) continue;
    for (const auto& member : group.members) lonely_.erase(member.node->name);
  }
  started_at_ = steady_now();
  batch_ = std::make_unique<Batch>(
      loop_, std::move(groups),
      Batch::Setting{
          .spec = bench::probe_spec(),
          .on_done = [this](const auto& probes, const auto& results) { finish(probes, results); }});
}

void Rounds::finish(const std::vector<Group>& groups, const std::vector<GroupResult>& results) {
  batch_.reset();
  assessor_.observe(groups, results);
  for (size_t index = 0; index < groups.size(); ++index) {
    if (is_evidence(results[index])) continue;
    for (const auto& member : groups[index].members) {
      const auto turn = in_round_.extract(member.node->name);
      if (!turn) continue;
      // A node under a job keeps its turn for when the job ends.
      const int tries = member.node->busy() ? kTries : turn.mapped() - 1;
      if (tries > 0) due_.emplace(turn.key(), tries);
    }
  }
  in_round_.clear();
  count(results);
  on_nodes_freed_();
  consider();
}

void Rounds::count(const std::vector<GroupResult>& results) {
  const auto void_probes = std::ranges::count_if(results, std::not_fn(is_evidence));
  const std::lock_guard lock(totals_mutex_);
  for (const GroupResult& result : results) ++totals_.probes.at(result.outcome);
  ++totals_.rounds;
  totals_.last_seconds = (steady_now() - started_at_).count();
  totals_.last_ended_at = unix_now();
  spdlog::info("round {}: {} probes in {}{}", totals_.rounds, results.size(),
               format_duration(totals_.last_seconds),
               void_probes > 0 ? fmt::format(", {} of them no evidence", void_probes) : "");
}

Rounds::Totals Rounds::totals() const {
  const std::lock_guard lock(totals_mutex_);
  return totals_;
}

}  // namespace weft::controller
