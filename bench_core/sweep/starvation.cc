#include "bench_core/sweep/starvation.h"

#include <algorithm>
#include <fstream>

namespace weft::bench {
namespace {

double queued_seconds(const std::filesystem::path& thread) {
  double running_ns = 0;
  double queued_ns = 0;
  std::ifstream(thread / "schedstat") >> running_ns >> queued_ns;
  return queued_ns * 1e-9;
}

}  // namespace

Starvation::Starvation(Threads threads, bool with_steal, std::filesystem::path proc)
    : threads_(threads), with_steal_(with_steal), proc_(std::move(proc)), start_(read()) {}

Starvation::Reading Starvation::read() const {
  Reading reading{.time = std::chrono::steady_clock::now()};
  if (threads_ == kCaller) {
    reading.queued_seconds["self"] = queued_seconds(proc_ / "thread-self");
  } else {
    std::error_code ignored;
    const auto caller = std::filesystem::read_symlink(proc_ / "thread-self", ignored).filename();
    for (const auto& thread : std::filesystem::directory_iterator(proc_ / "self/task", ignored)) {
      const auto id = thread.path().filename();
      if (id != caller) reading.queued_seconds[id] = queued_seconds(thread);
    }
  }
  if (with_steal_) {
    std::ifstream stat(proc_ / "stat");
    std::string label;
    stat >> label;
    // Steal is the eighth column, and the later ones repeat earlier ones.
    for (int column = 0; column < 8 && stat >> reading.stolen_ticks; ++column) {
      reading.all_ticks += reading.stolen_ticks;
    }
  }
  return reading;
}

double Starvation::ratio(double timed_seconds) const {
  constexpr double kLeastTicks = 10;
  const Reading now = read();
  double queued = 0;
  for (const auto& [thread, seconds] : now.queued_seconds) {
    const auto before = start_.queued_seconds.find(thread);
    queued =
        std::max(queued, seconds - (before == start_.queued_seconds.end() ? 0 : before->second));
  }
  const double elapsed = std::chrono::duration<double>(now.time - start_.time).count();
  const double stolen = (now.stolen_ticks - start_.stolen_ticks) /
                        std::max(now.all_ticks - start_.all_ticks, kLeastTicks);
  return std::clamp(queued / std::max(elapsed, timed_seconds) + stolen, 0.0, 1.0);
}

}  // namespace weft::bench
