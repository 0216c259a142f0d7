#pragma once

#include <functional>
#include <list>
#include <memory>

#include "daemon/controller/batch.h"
#include "weft/v1/operator.pb.h"

namespace weft::controller {

// On-demand sweeps. Each waits until rounds and earlier sweeps have left its nodes, and no round
// takes those nodes in the meantime.
class Sweeps {
 public:
  using Listener = std::function<void(v1::RunEvent)>;

  static constexpr size_t kMaxQueued = 64;

  Sweeps(EventLoop& loop, Fleet& fleet, std::function<void()> on_nodes_freed);
  ~Sweeps();

  // Returns the run's id, or throws std::invalid_argument.
  std::uint64_t submit(const v1::SweepRequest& request, Listener listener);
  // Does nothing for a run that has ended.
  void cancel(std::uint64_t id);
  void start_those_ready();

 private:
  struct Sweep;
  void start(Sweep& sweep);
  void finish(Sweep& sweep, const std::vector<Group>& groups,
              const std::vector<GroupResult>& results);

  EventLoop& loop_;
  Fleet& fleet_;
  std::function<void()> on_nodes_freed_;
  std::list<Sweep> sweeps_;  // oldest first
  std::uint64_t last_id_ = 0;
};

}  // namespace weft::controller
