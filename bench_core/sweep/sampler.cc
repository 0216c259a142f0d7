#include "bench_core/sweep/sampler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weft::bench {
namespace {

constexpr uint32_t kMaxIterations = 1024;
// Rounds are kept short, because only their ends show a supervisor that the link still works.
constexpr double kRoundSeconds = 0.25;
constexpr double kMaxRoundSamples = 1024;
constexpr uint32_t kFirstRoundSamples = 3;
constexpr double kWideScatter = 0.1;

}  // namespace

Sampler::Sampler(const Goal& goal, double expected_seconds) : goal_(goal), pace_(expected_seconds) {
  if (goal.fixed_iterations > 0) {
    iterations_ = goal.fixed_iterations;
  } else if (expected_seconds > 0) {
    iterations_ = iterations_for(expected_seconds);
  }
}

uint32_t Sampler::iterations_for(double seconds) const {
  const double wanted = std::ceil(goal_.sample_seconds / std::max(seconds, 1e-12));
  return static_cast<uint32_t>(std::clamp<double>(wanted, 1, kMaxIterations));
}

v1::StopReason Sampler::stop_reason() const {
  if (samples_.size() < goal_.least_samples) return v1::STOP_REASON_UNSPECIFIED;
  if (goal_.fixed_iterations > 0) return v1::STOP_REASON_COUNT;
  const double uncertainty = median_uncertainty(samples_);
  if (uncertainty <= goal_.precision) return v1::STOP_REASON_CONVERGED;
  if (uncertainty > kWideScatter && samples_.size() < goal_.samples_if_scattered) {
    return v1::STOP_REASON_UNSPECIFIED;
  }
  const bool room = spent_ + pace_ * iterations_ <= goal_.budget_seconds;
  return room && samples_.size() < goal_.most_samples ? v1::STOP_REASON_UNSPECIFIED
                                                      : v1::STOP_REASON_BUDGET;
}

std::optional<Round> Sampler::next() const {
  if (stop_reason() != v1::STOP_REASON_UNSPECIFIED) return std::nullopt;
  const auto taken = static_cast<double>(samples_.size());
  const double each = std::max(pace_ * iterations_, 1e-9);
  const double wanted = taken < goal_.least_samples
                            ? goal_.least_samples - taken
                            : std::min(taken, (goal_.budget_seconds - spent_) / each);
  const double affordable = pace_ > 0 ? kRoundSeconds / each : kFirstRoundSamples;
  const double samples = std::clamp(std::min(wanted, affordable), 1.0, kMaxRoundSamples);
  return Round{static_cast<uint32_t>(samples), iterations_};
}

bool Sampler::add(std::span<const double> seconds) {
  const bool first = samples_.empty();
  std::vector<double> fresh(seconds.begin(), seconds.end());
  for (double& sample : fresh) sample /= iterations_;
  std::ranges::sort(fresh);
  std::vector<double> all(samples_.size() + fresh.size());
  std::ranges::merge(samples_, fresh, all.begin());
  samples_ = std::move(all);
  pace_ = std::max(median(samples_), 1e-12);
  if (first && goal_.fixed_iterations == 0 && iterations_for(pace_) > 2 * iterations_) {
    iterations_ = iterations_for(pace_);
    samples_.clear();
    return false;
  }
  spent_ += std::accumulate(seconds.begin(), seconds.end(), 0.0);
  return true;
}

double median(std::span<const double> sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

double percentile(std::span<const double> sorted, double share) {
  const auto rank = static_cast<size_t>(std::ceil(share * static_cast<double>(sorted.size())));
  return sorted[std::max<size_t>(rank, 1) - 1];
}

double median_uncertainty(std::span<const double> sorted) {
  const auto n = static_cast<double>(sorted.size());
  const auto outside = static_cast<size_t>(std::max(0.0, n / 2 - 0.98 * std::sqrt(n)));
  const double width = sorted[sorted.size() - 1 - outside] - sorted[outside];
  return width == 0 ? 0 : width / 2 / median(sorted);
}

double spread(std::span<const double> values) {
  const auto n = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / n;
  if (values.size() < 2 || mean == 0) return 0;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (n - 1)) / mean;
}

}  // namespace weft::bench
