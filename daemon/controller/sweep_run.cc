#include "daemon/controller/sweep_run.h"

#include <spdlog/spdlog.h>

#include "bench_core/sweep/spec.h"
#include "common/outcome.h"

namespace weft::controller {
namespace {

// Rows that arrive together share one write.
constexpr Seconds kSaveLinger{0.05};
// These keep an event far below the limit on a message.
constexpr int kMostRowsInEvent = 4096;
constexpr int kMostGroupsInEvent = 4096;
constexpr int kMostCounters = 64;

std::pair<const Node*, int> seat_of(const Group& group) {
  return {group.members.front().node, group.rail.value_or(-1)};
}

void note_counters(v1::RunGroup& ended, const Group& group, const GroupResult& result) {
  for (size_t rank = 0; rank < group.members.size(); ++rank) {
    for (const v1::CounterRise& rise : result.reports[rank].facts().counters()) {
      if (ended.counters_size() == kMostCounters) return;
      v1::RunGroup::Counter& counter = *ended.add_counters();
      counter.set_node(group.members[rank].node->name);
      *counter.mutable_rise() = rise;
    }
  }
}

}  // namespace

SweepRun::SweepRun(EventLoop& loop, Archive& archive, v1::Run& run, Schedule schedule,
                   std::function<void()> on_end)
    : loop_(loop),
      archive_(archive),
      run_(run),
      schedule_(std::move(schedule)),
      on_end_(std::move(on_end)) {
  run_.set_state(v1::RUN_STATE_RUNNING);
  run_.set_started(unix_now());
  run_.clear_waits_for();
  for (v1::Setting& setting : settings_of(schedule_.nodes(), run_.request())) {
    run_.mutable_settings()->Add(std::move(setting));
  }
  spdlog::info("sweep {} starts on {} nodes", run_.id(), schedule_.nodes().size());
  *unsaved_.mutable_run() = run_;
  start_stage();
}

void SweepRun::stop(v1::RunState ending) {
  if (ending_ == v1::RUN_STATE_DONE) ending_ = ending;
  if (batch_) batch_->cancel();
}

void SweepRun::start_stage() {
  if (stage_ >= schedule_.stages() || ending_ != v1::RUN_STATE_DONE) {
    return next_.start(Seconds(0), [this] { end(); });
  }
  const v1::SweepSpec& spec = run_.request().spec();
  schedule_.note_dropouts(stage_);
  std::vector<Group> groups;
  for (PlannedGroup& planned : schedule_.stage(stage_)) {
    *unsaved_.add_begun() = planned.describe(first_group_ + groups.size(), stage_);
    if (unsaved_.begun_size() == kMostGroupsInEvent) save(false);
    tallies_.push_back({Pace(planned, spec), bench::measurement_count(spec, planned.ranks())});
    positions_[seat_of(planned.group)] = groups.size();
    groups.push_back(std::move(planned.group));
  }
  batch_ = std::make_unique<Batch>(
      loop_, std::move(groups),
      Batch::Setting{
          .spec = spec,
          .on_demand = true,
          .forced = run_.request().forced(),
          .nccl_tuning = run_.request().nccl_tuning(),
          .on_row =
              [this](const Group& group, v1::Measurement row) {
                add_row(positions_.at(seat_of(group)), std::move(row));
              },
          .on_done = [this](const auto& done, const auto& results) { end_stage(done, results); }});
  save(true);
}

void SweepRun::add_row(size_t group, v1::Measurement row) {
  Tally& tally = tallies_[group];
  // An agent cannot fill the store with more than it was asked for.
  if (tally.rows_left == 0) return;
  --tally.rows_left;
  const double seconds = std::min(tally.pace.row_seconds(row.size_bytes()),
                                  tally.pace.total_seconds() - tally.seconds_done);
  tally.seconds_done += seconds;
  if (seconds > 0) {
    stage_done_ += seconds / tally.pace.total_seconds() / static_cast<double>(tallies_.size());
  }
  row.clear_nodes();
  row.DiscardUnknownFields();
  v1::RunEvent::Row& entry = *unsaved_.add_rows();
  entry.set_group(first_group_ + group);
  *entry.mutable_measurement() = std::move(row);
  if (unsaved_.rows_size() == kMostRowsInEvent) return save(false);
  if (!saving_.pending()) saving_.start(kSaveLinger, [this] { save(false); });
}

void SweepRun::end_stage(const std::vector<Group>& groups,
                         const std::vector<GroupResult>& results) {
  batch_.reset();
  bool all_refused = !groups.empty();
  for (size_t index = 0; index < groups.size(); ++index) {
    const GroupResult& result = results[index];
    v1::RunGroup& ended = *unsaved_.add_ended();
    ended.set_id(first_group_ + index);
    ended.set_outcome(result.outcome);
    ended.set_detail(result.detail);
    note_counters(ended, groups[index], result);
    if (result.outcome == v1::OUTCOME_OK) {
      run_.set_groups_ok(run_.groups_ok() + 1);
    } else if (!was_stopped(result.outcome)) {
      run_.set_groups_failed(run_.groups_failed() + 1);
    }
    all_refused &= result.outcome == v1::OUTCOME_REFUSED;
    if (unsaved_.ended_size() == kMostGroupsInEvent) save(false);
  }
  first_group_ += groups.size();
  tallies_.clear();
  positions_.clear();
  stage_done_ = 0;
  // Every later stage would be refused too.
  stage_ = all_refused ? schedule_.stages() : stage_ + 1;
  start_stage();
}

void SweepRun::end() {
  run_.set_state(ending_);
  run_.set_ended(unix_now());
  save(true);
  std::exchange(on_end_, nullptr)();
}

void SweepRun::save(bool with_run) {
  saving_.cancel();
  if (with_run) {
    const std::vector<v1::SkippedNodes> skipped = schedule_.skipped();
    run_.mutable_plan()->mutable_skipped()->Assign(skipped.begin(), skipped.end());
  }
  unsaved_.set_progress((static_cast<double>(stage_) + stage_done_) /
                        static_cast<double>(std::max<size_t>(schedule_.stages(), 1)));
  try {
    archive_.append(run_.id(), std::exchange(unsaved_, {}), with_run ? &run_ : nullptr);
  } catch (const std::runtime_error&) {
    // Its record now has a gap. The store has logged why, and the batch may be in mid-call.
    ending_ = v1::RUN_STATE_INTERRUPTED;
    if (!next_.pending()) next_.start(Seconds(0), [this] { stop(v1::RUN_STATE_INTERRUPTED); });
  }
}

}  // namespace weft::controller
