#pragma once

// When to stop sampling. It sees only times that all ranks share, so all decide alike.

#include <optional>
#include <span>
#include <vector>

#include "weft/v1/sweep.pb.h"

namespace weft::bench {

struct Goal {
  double sample_seconds;  // short operations are timed in runs of about this length
  double precision;       // the median's relative uncertainty at which to stop
  double budget_seconds;
  uint32_t least_samples = 3;
  uint32_t fixed_iterations = 0;  // per sample; if set, exactly least_samples are taken
  uint32_t most_samples = 10'000;
  // Taken whatever the budget if the first few disagree widely: a hiccup can spoil two of three.
  uint32_t samples_if_scattered = 0;
};

struct Round {
  uint32_t samples;
  uint32_t iterations;  // per sample
};

class Sampler {
 public:
  // `expected_seconds` is a guess at one iteration, or 0 if there is none.
  Sampler(const Goal& goal, double expected_seconds);

  // What to time next, or nothing if sampling is over.
  std::optional<Round> next() const;
  // The duration of each sample of that round. Returns false if they were too short to count.
  bool add(std::span<const double> seconds);

  // Seconds per iteration, ascending.
  const std::vector<double>& samples() const { return samples_; }
  uint32_t iterations() const { return iterations_; }
  v1::StopReason stop_reason() const;

 private:
  uint32_t iterations_for(double seconds) const;

  Goal goal_;
  uint32_t iterations_ = 1;
  double pace_;
  double spent_ = 0;
  std::vector<double> samples_;
};

// These take values in ascending order.
double median(std::span<const double> sorted);
double percentile(std::span<const double> sorted, double share);
// Half the width of the median's 95% confidence interval, over the median. It comes from order
// statistics, and so assumes no distribution; for under 8 values it is half their range.
double median_uncertainty(std::span<const double> sorted);
// The standard deviation over the mean.
double spread(std::span<const double> values);

}  // namespace weft::bench
