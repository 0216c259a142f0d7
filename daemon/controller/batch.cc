#include "daemon/controller/batch.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "common/text.h"

namespace weft::controller {
namespace {

// How long one rail's answer waits for the node's other rails'. A large fleet takes longer to be
// heard, and gains more from fewer messages.
constexpr Seconds kMailLinger{0.1};
constexpr Seconds kMailLingerPerNode{200e-6};
// For a report after a cancellation. It covers the agent's own wait for a worker to die.
constexpr Seconds kReportGrace{7};
constexpr Seconds kLeastGateWait{1};
// Agents bound their workers, so these only catch an agent that is wedged but still connected.
constexpr Seconds kRoundLimit{30 * 60};
constexpr Seconds kSweepLimit{7 * 3600};
constexpr size_t kMaxContributionBytes = 64 << 10;
constexpr size_t kMaxDetailBytes = 1000;

// Random at first, so that a late report to a restarted controller matches nothing.
std::uint64_t reserve_probe_ids(size_t count) {
  static std::uint64_t next = std::uint64_t{std::random_device{}()} << 24;
  return std::exchange(next, next + count);
}

// Every member is sent this list, so one that does not fold would make the total quadratic.
// Workers only need names that tell this probe's processes from any others.
std::string names_for_workers(const Group& group, std::uint64_t probe) {
  constexpr size_t kLongestList = 1024;
  std::string names = group.hostlist();
  if (names.size() <= kLongestList) return names;
  return fmt::format("probe{}-process[0-{}]", probe, group.members.size() - 1);
}

// Ranks also hang on a peer whose start was held up on the management network.
void excuse_late_start(const Group& group, GroupResult& result) {
  constexpr double kShortestHangSeconds = 2;
  for (size_t rank = 0; rank < group.members.size() && result.outcome == v1::OUTCOME_HUNG; ++rank) {
    const v1::Report& report = result.reports[rank];
    if (report.outcome() == v1::OUTCOME_CANCELLED &&
        report.active_seconds() < kShortestHangSeconds) {
      result.outcome = v1::OUTCOME_ERROR;
      result.detail = group.members[rank].node->name + ": it heard from the controller too late";
    }
  }
}

}  // namespace

Group Group::on_rail(const std::vector<Node*>& nodes, int rail) {
  Group group{.rail = rail};
  for (Node* node : nodes) {
    const bool has_gpus = node->inventory().backend() == v1::BACKEND_NCCL;
    group.members.push_back({node, has_gpus ? std::vector{rail} : std::vector<int>{}});
  }
  return group;
}

std::string Group::hostlist() const {
  std::vector<std::string> names;
  names.reserve(members.size());
  for (const Member& member : members) names.push_back(member.node->name);
  if (names.size() > 3) {
    std::string folded = fold_hostlist(names);
    if (expand_hostlist(folded) == names) return folded;
  }
  return absl::StrJoin(names, ",");
}

Batch::Batch(EventLoop& loop, std::vector<Group> groups, Setting setting)
    : groups_(std::move(groups)),
      setting_(std::move(setting)),
      first_probe_(reserve_probe_ids(groups_.size())),
      progress_(groups_.size()),
      unfinished_(groups_.size()),
      gate_(loop),
      linger_(loop),
      grace_(loop),
      end_(loop) {
  // Probes that share uplinks must load them at the same moment, however long each took to start.
  for (size_t index = 0; index < groups_.size(); ++index) {
    if (groups_[index].members.size() > 1) approaching_.insert(index);
  }
  if (approaching_.size() == 1) approaching_.clear();
  gated_ = approaching_.size();
  end_.start(setting_.on_demand ? kSweepLimit : kRoundLimit, [this] { drop_silent(false); });
  send_orders();
  if (groups_.empty()) finish();
}

Batch::~Batch() {
  for (auto& [node, participant] : participants_) node->batch = nullptr;
}

void Batch::send_orders() {
  for (size_t index = 0; index < groups_.size(); ++index) {
    const Group& group = groups_[index];
    progress_[index].result.reports.resize(group.members.size());
    progress_[index].contributed.resize(group.members.size());
    v1::Task task;
    task.set_probe(first_probe_ + index);
    task.set_nodes(names_for_workers(group, task.probe()));
    task.set_process_count(group.members.size());
    if (group.rail) task.set_rail(*group.rail);
    task.set_site_tuned(group.site_tuned);
    task.set_gated(approaching_.contains(index));
    task.set_controls(group.controls);
    *task.mutable_spec() = setting_.spec;
    *task.mutable_nccl_tuning() = setting_.nccl_tuning;
    for (size_t rank = 0; rank < group.members.size(); ++rank) {
      const auto& [node, gpus] = group.members[rank];
      task.set_process_rank(rank);
      task.mutable_gpus()->Assign(gpus.begin(), gpus.end());
      Participant& participant = participants_[node];
      participant.seats[task.probe()] = {index, rank};
      *participant.outbox.mutable_order()->add_tasks() = task;
    }
  }
  for (auto& [node, participant] : participants_) {
    node->batch = this;
    participant.outbox.mutable_order()->set_on_demand(setting_.on_demand);
    participant.outbox.mutable_order()->set_forced(setting_.forced);
    post(node);
  }
  for (auto& [node, participant] : participants_) {
    if (!node->online()) lose(*node, "its agent is offline");
  }
  flush();
}

void Batch::receive(Node& node, v1::AgentMessage message) {
  Participant& participant = participants_.at(&node);
  const auto each = [&](auto& items, const auto& handle) {
    for (auto& item : items) {
      const auto seat = participant.seats.find(item.probe());
      if (seat != participant.seats.end()) handle(seat->second, item);
    }
  };
  each(message.contributions(), [&](Seat seat, const auto& item) { contribute(seat, item); });
  each(message.rows(), [&](Seat seat, const v1::Row& row) {
    if (seat.rank == 0 && setting_.on_row) setting_.on_row(groups_[seat.group], row.measurement());
  });
  each(*message.mutable_reports(),
       [&](Seat seat, v1::Report& report) { record(seat, std::move(report)); });
  flush();
}

void Batch::lose(Node& node, const std::string& reason) {
  v1::Report report;
  report.set_outcome(v1::OUTCOME_ERROR);
  report.set_detail(reason);
  for (const auto& [probe, seat] : std::exchange(participants_.at(&node).seats, {})) {
    record(seat, report);
  }
  flush();
}

void Batch::cancel() {
  for (size_t index = 0; index < groups_.size(); ++index) cancel_group(index);
  flush();
}

void Batch::cancel(Node& node) {
  for (const auto& [probe, seat] : participants_.at(&node).seats) cancel_group(seat.group);
  flush();
}

void Batch::contribute(Seat seat, const v1::Contribution& contribution) {
  Progress& progress = progress_[seat.group];
  if (progress.cancelled || progress.contributed[seat.rank]) return;
  if (contribution.data().size() > kMaxContributionBytes) return cancel_group(seat.group);
  progress.contributed[seat.rank] = true;
  ++participants_.at(groups_[seat.group].members[seat.rank].node).unanswered;
  if (!contribution.data().empty()) {
    (*progress.gathered.mutable_data())[seat.rank] = contribution.data();
  }
  if (++progress.contributions < progress.contributed.size()) return;
  if (!contribution.gate() || gate_is_open_) return answer(seat.group);
  progress.at_gate = true;
  leave_approach(seat.group);
}

void Batch::answer(size_t group) {
  Progress& progress = progress_[group];
  progress.gathered.set_probe(first_probe_ + group);
  for (const auto& member : groups_[group].members) {
    Participant& participant = participants_.at(member.node);
    *participant.outbox.add_gathered() = progress.gathered;
    --participant.unanswered;
    post(member.node);
  }
  progress.gathered.Clear();
  progress.contributed.assign(progress.contributed.size(), false);
  progress.contributions = 0;
}

void Batch::leave_approach(size_t group) {
  if (approaching_.erase(group) == 0 || gate_is_open_) return;
  if (approaching_.empty()) return open_gate();
  // Stragglers may be hung, so they get only as long again as the first half took.
  if (approaching_.size() <= gated_ / 2 && !gate_.pending()) {
    gate_.start(std::max(kLeastGateWait, steady_now() - started_at_), [this] {
      open_gate();
      flush();
    });
  }
}

void Batch::open_gate() {
  gate_is_open_ = true;
  gate_.cancel();
  for (size_t index = 0; index < groups_.size(); ++index) {
    if (std::exchange(progress_[index].at_gate, false)) answer(index);
  }
}

void Batch::record(Seat seat, v1::Report report) {
  Progress& progress = progress_[seat.group];
  GroupResult& result = progress.result;
  if (result.reports[seat.rank].outcome() != v1::OUTCOME_UNSPECIFIED) return;
  if (report.outcome() == v1::OUTCOME_UNSPECIFIED || !v1::Outcome_IsValid(report.outcome())) {
    report.set_outcome(v1::OUTCOME_ERROR);
  }
  if (report.outcome() > result.outcome) {
    result.outcome = report.outcome();
    const std::string& name = groups_[seat.group].members[seat.rank].node->name;
    if (!report.detail().empty()) {
      result.detail = name + ": " + printable(report.detail().substr(0, kMaxDetailBytes));
    }
  }
  // Neither wrong data nor a refusal stops a sweep, so its other ranks end by themselves.
  const bool ran_to_the_end = report.outcome() == v1::OUTCOME_OK ||
                              report.outcome() == v1::OUTCOME_WRONG_DATA ||
                              report.outcome() == v1::OUTCOME_REFUSED;
  result.reports[seat.rank] = std::move(report);
  if (!ran_to_the_end) cancel_group(seat.group);
  if (++progress.reported < result.reports.size()) return;
  excuse_late_start(groups_[seat.group], result);
  if (--unfinished_ == 0) finish();
}

void Batch::cancel_group(size_t group) {
  Progress& progress = progress_[group];
  if (std::exchange(progress.cancelled, true)) return;
  progress.at_gate = false;
  leave_approach(group);
  for (size_t rank = 0; rank < groups_[group].members.size(); ++rank) {
    if (progress.result.reports[rank].outcome() != v1::OUTCOME_UNSPECIFIED) continue;
    Node* node = groups_[group].members[rank].node;
    Participant& participant = participants_.at(node);
    participant.outbox.add_cancel(first_probe_ + group);
    if (progress.contributed[rank]) --participant.unanswered;
    post(node);
    grace_.start(kReportGrace, [this] { drop_silent(true); });
  }
}

void Batch::drop_silent(bool cancelled_only) {
  std::unordered_set<Node*> silent;
  for (size_t index = 0; index < groups_.size(); ++index) {
    if (cancelled_only && !progress_[index].cancelled) continue;
    const auto& reports = progress_[index].result.reports;
    for (size_t rank = 0; rank < reports.size(); ++rank) {
      if (reports[rank].outcome() == v1::OUTCOME_UNSPECIFIED) {
        silent.insert(groups_[index].members[rank].node);
      }
    }
  }
  // An agent kills its workers when its stream ends.
  for (Node* node : silent) {
    if (node->online()) node->connection->close("it did not report on a probe in time");
    lose(*node, "its agent stopped answering");
  }
}

void Batch::finish() {
  grace_.cancel();
  end_.start(Seconds(0), [this] {
    std::vector<GroupResult> results;
    results.reserve(progress_.size());
    for (Progress& progress : progress_) results.push_back(std::move(progress.result));
    const auto done = std::move(setting_.on_done);
    done(std::move(groups_), std::move(results));
  });
}

void Batch::post(Node* node) {
  const Participant& participant = participants_.at(node);
  if (participant.unanswered == 0 || !participant.outbox.cancel().empty()) {
    ready_mail_.insert(node);
    return;
  }
  held_mail_.insert(node);
  if (linger_.pending()) return;
  linger_.start(kMailLinger + kMailLingerPerNode * participants_.size(), [this] {
    ready_mail_.merge(held_mail_);
    flush();
  });
}

void Batch::flush() {
  for (Node* node : std::exchange(ready_mail_, {})) {
    held_mail_.erase(node);
    v1::ControllerMessage message = std::exchange(participants_.at(node).outbox, {});
    if (node->online()) node->connection->send(std::move(message));
  }
}

}  // namespace weft::controller
