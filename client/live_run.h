#pragma once

#include <optional>

#include "client/progress.h"
#include "client/results/digest.h"

namespace weft::client {

// Follows a run as it happens, and tells on standard error what it waits for, how far it is, and
// what has gone wrong.
class LiveRun {
 public:
  explicit LiveRun(GroupSink on_group = {}, RunRecord::RowSink on_row = {});

  void take(const v1::RunEvent& event);
  void finish();
  // For a run that is only looked up.
  void keep_quiet() { announced_ = v1::RunState_MAX; }

  const RunRecord& record() const { return record_; }
  Digest& digest() { return digest_; }

 private:
  void announce(const v1::Run& run);
  void end_group(Group group);
  void aside(const std::function<void()>& print);

  GroupSink on_group_;
  RunRecord record_;
  Digest digest_;
  std::optional<v1::RunState> announced_;
  std::optional<Progress> progress_;
  size_t problems_ = 0;
};

// "12 groups in 3 stages on n[0-3], likely 4 s"
std::string describe_plan(const v1::SweepPlan& plan);

}  // namespace weft::client
