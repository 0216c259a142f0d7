#pragma once

#include <functional>
#include <list>

#include "daemon/controller/sweep_run.h"

namespace weft::controller {

// On-demand sweeps. Each waits until rounds and earlier sweeps have left its nodes, and no round
// takes those nodes in the meantime.
class Sweeps {
 public:
  static constexpr size_t kMaxQueued = 64;

  Sweeps(EventLoop& loop, Fleet& fleet, Archive& archive, std::function<void()> on_nodes_freed);

  // Both throw std::invalid_argument for a bad request. A run is on disk once it has an id.
  v1::SweepPlan plan(const v1::SweepRequest& request);
  std::uint64_t submit(const v1::SweepRequest& request);
  // Does nothing for a run that has ended.
  void cancel(std::uint64_t id);
  void start_those_ready();

  // The ids of those that wait or run.
  std::vector<std::uint64_t> active() const;
  // An archived run that has not ended, and is not active either, was interrupted.
  v1::Run as_it_stands(v1::Run archived) const;

 private:
  struct Sweep {
    v1::Run run;
    std::vector<Node*> nodes;
    std::unique_ptr<SweepRun> running;
  };

  std::string obstacle(const std::vector<Node*>& nodes) const;
  void start(Sweep& sweep);
  void remove(Sweep& sweep);

  EventLoop& loop_;
  Fleet& fleet_;
  Archive& archive_;
  std::function<void()> on_nodes_freed_;
  std::list<Sweep> sweeps_;  // oldest first
};

}  // namespace weft::controller
