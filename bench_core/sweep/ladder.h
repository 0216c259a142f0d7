#pragma once

// How a probe sizes itself. Only its two ends are used as figures, so only they are timed at
// length.

#include <algorithm>
#include <span>
#include <vector>

#include "bench_core/sweep/sampler.h"

namespace weft::bench {

constexpr Goal kFootGoal{.sample_seconds = 200e-6, .precision = 0.01, .budget_seconds = 0.005};
constexpr Goal kRungGoal{.sample_seconds = 50e-6, .precision = 0.01, .budget_seconds = 0.0005};
// Long samples average out the jitter of waking up, which a shaper's queue makes up for later.
constexpr Goal kTopGoal{
    .sample_seconds = 0.025, .precision = 0.002, .budget_seconds = 0.25, .least_samples = 5};

constexpr double kLongOperationSeconds = 0.007;

struct Rung {
  uint64_t bytes;
  double seconds;
};

// Whether the last of the rungs climbed so far shows the link's bandwidth.
inline bool is_top(std::span<const Rung> climbed) {
  if (climbed.size() < 2) return false;
  const Rung& rung = climbed.back();
  const Rung& below = climbed[climbed.size() - 2];
  if (rung.seconds >= 0.25) return true;
  const double latency = std::ranges::min(climbed, {}, &Rung::seconds).seconds;
  if (rung.seconds < 20 * latency) return false;  // still mostly latency
  // A small operation that took long may only have waited for a CPU, and one that was quick may
  // have fitted in a shaper's burst or a switch's buffer.
  if (rung.bytes < (256 << 10)) return rung.seconds >= 0.05;
  if (rung.seconds >= kLongOperationSeconds) return true;
  const double gain = static_cast<double>(rung.bytes) * below.seconds /
                      (static_cast<double>(below.bytes) * rung.seconds);
  return rung.bytes >= (1 << 20) && rung.seconds >= 0.001 && gain < 1.03;
}

// Whether only the latency keeps a probe climbing, to a rung that costs far more than another look
// at the latency would. It was taken as all ranks started, when a host is at its busiest.
inline bool hinges_on_latency(std::vector<Rung> climbed) {
  if (is_top(climbed) || climbed.back().seconds < kLongOperationSeconds) return false;
  climbed.front().seconds = 0;
  return is_top(climbed);
}

}  // namespace weft::bench
