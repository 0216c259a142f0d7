#include "daemon/worker/heartbeat.h"

#include <algorithm>

namespace weft::worker {
namespace {

constexpr std::chrono::duration<double> kBeat{0.2};

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

Heartbeat::Heartbeat(AgentLink& agent)
    : thread_([this, &agent](const std::stop_token& stop) {
        v1::WorkerMessage message;
        while (!stop.stop_requested()) {
          const double before = steady_seconds();
          std::this_thread::sleep_for(kBeat);
          // Time that this process spent frozen is not the data path's.
          const double now = steady_seconds();
          if (now - before > 2 * kBeat.count()) due_ += now - before;
          message.set_heartbeat(std::max(0.0, now - due_));
          agent.send(message);
        }
      }) {}

void Heartbeat::expect_progress_within(double seconds) { due_ = steady_seconds() + seconds; }

}  // namespace weft::worker
