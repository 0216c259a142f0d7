#pragma once

#include <functional>
#include <memory>

#include "daemon/controller/archive.h"
#include "daemon/controller/sweep_plan.h"

namespace weft::controller {

// One on-demand sweep that has its nodes: runs stage after stage, and archives what comes back.
class SweepRun {
 public:
  // `on_end` is never called from within another call, and it may destroy this.
  SweepRun(EventLoop& loop, Archive& archive, v1::Run& run, Schedule schedule,
           std::function<void()> on_end);

  void cancel() { stop(v1::RUN_STATE_CANCELLED); }

 private:
  struct Tally {
    Pace pace;
    std::uint64_t rows_left;
    double seconds_done = 0;
  };

  void stop(v1::RunState ending);
  void start_stage();
  void add_row(size_t group, v1::Measurement row);
  void end_stage(const std::vector<Group>& groups, const std::vector<GroupResult>& results);
  void end();
  void save(bool with_run);

  EventLoop& loop_;
  Archive& archive_;
  v1::Run& run_;
  Schedule schedule_;
  std::function<void()> on_end_;
  v1::RunState ending_ = v1::RUN_STATE_DONE;

  size_t stage_ = 0;
  std::uint64_t first_group_ = 0;                            // of this stage
  std::vector<Tally> tallies_;                               // by group of this stage
  std::map<std::pair<const Node*, int>, size_t> positions_;  // by a group's first node and rail
  double stage_done_ = 0;
  std::unique_ptr<Batch> batch_;

  v1::RunEvent unsaved_;
  EventLoop::Timer saving_{loop_};
  EventLoop::Timer next_{loop_};
};

}  // namespace weft::controller
