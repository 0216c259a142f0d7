#pragma once

#include "bench_core/sweep/backend.h"
#include "bench_core/sweep/sampler.h"

namespace weft::bench {

// Runs operations for a whole group, and says beforehand how long each step may take. All processes
// make the same calls and get the same answers.
class Meter {
 public:
  Meter(Backend& backend, const v1::SweepSpec& spec, const Observer& observer)
      : backend_(backend), spec_(spec), observer_(observer) {}

  // One operation on its own, whose time is no sample.
  void run_once(const Operation& operation, bool as_graph);
  void warm_up(const Operation& operation, uint32_t iterations);
  // Fills in the measurement's times. `expected_seconds` is a guess at one operation, or 0.
  void sample(const Operation& operation, Goal goal, double expected_seconds,
              v1::Measurement& measurement);

  // Comes before work on this much memory that involves no link.
  void announce_memory(uint64_t bytes) const;
  // The size of the last operation, from which the next one's time is estimated.
  uint64_t paced_bytes() const { return pace_bytes_; }

 private:
  struct Times {
    std::vector<double> samples;   // over all ranks
    std::vector<double> per_rank;  // each local rank's total
  };
  Times time(const Operation& operation, const Batch& batch);
  std::vector<double> average(const std::vector<std::vector<double>>& local);
  void announce(double seconds) const;

  Backend& backend_;
  const v1::SweepSpec& spec_;
  const Observer& observer_;
  v1::Collective pace_collective_ = v1::COLLECTIVE_ALL_REDUCE;
  uint64_t pace_bytes_ = 0;
  double pace_seconds_ = 0;
};

}  // namespace weft::bench
