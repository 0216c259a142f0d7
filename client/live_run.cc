#include "client/live_run.h"

#include <cmath>

#include "client/screen.h"
#include "common/text.h"

namespace weft::client {
namespace {

// The summary has them all.
constexpr size_t kMostTold = 5;

}  // namespace

std::string describe_plan(const v1::SweepPlan& plan) {
  return fmt::format("{} in {} on {}, likely {}", counted(plan.groups(), "group"),
                     counted(plan.stages(), "stage"), brief_hostlist(plan.nodes()),
                     format_duration(std::max(1.0, std::round(plan.likely_seconds()))));
}

LiveRun::LiveRun(GroupSink on_group, RunRecord::RowSink on_row)
    : on_group_(std::move(on_group)),
      record_([this](Group group) { end_group(std::move(group)); },
              [this, on_row = std::move(on_row)](const Group& group, const v1::Measurement& row) {
                if (on_row) aside([&] { on_row(group, row); });
              }) {}

void LiveRun::take(const v1::RunEvent& event) {
  if (event.has_run() && announced_ < event.run().state()) announce(event.run());
  record_.take(event);
  if (progress_) progress_->set(event.progress());
}

void LiveRun::announce(const v1::Run& run) {
  announced_ = run.state();
  if (run.state() == v1::RUN_STATE_QUEUED) {
    tell(fmt::format("run {} is queued, waiting for {} to leave these nodes", run.id(),
                     run.waits_for()));
  }
  if (run.state() != v1::RUN_STATE_RUNNING) return;
  tell(fmt::format("run {}: {}", run.id(), describe_plan(run.plan())));
  size_t told = 0;
  for (const v1::SkippedNodes& skipped : run.plan().skipped()) {
    if (told++ < kMostTold)
      tell(fmt::format("skipped {}: {}", brief_hostlist(skipped.nodes()), skipped.reason()));
  }
  progress_.emplace(fmt::format("run {}", run.id()), run.plan().likely_seconds());
}

void LiveRun::end_group(Group group) {
  digest_.add(group);
  aside([&] {
    if (progress_ && group.ending != Group::kWhole && problems_++ < kMostTold) {
      tell(describe_place(group.nodes, group.rail) + ": " + group.problem);
    }
    if (on_group_) on_group_(std::move(group));
  });
}

void LiveRun::aside(const std::function<void()>& print) {
  progress_ ? progress_->interrupt(print) : print();
}

void LiveRun::finish() {
  progress_.reset();
  record_.finish();
}

}  // namespace weft::client
