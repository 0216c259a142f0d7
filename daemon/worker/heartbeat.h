#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "daemon/worker/agent_link.h"

namespace weft::worker {

// Tells the agent that this process still runs, and whether its data path does. A process that is
// stopped falls silent, while one whose peer or link is dead reports itself ever more overdue: only
// the second is evidence about the fabric.
class Heartbeat {
 public:
  explicit Heartbeat(AgentLink& agent);

  void expect_progress_within(double seconds);

 private:
  std::atomic<double> due_ = 0;  // on the steady clock
  std::jthread thread_;
};

}  // namespace weft::worker
