#include "bench_core/sweep/meter.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench_core/sweep/starvation.h"

namespace weft::bench {
namespace {

// Times cross the network as whole numbers of this unit.
constexpr double kTick = 1e-10;
constexpr double kRatioTick = 1e-6;

constexpr double kMargin = 4;
// The pace so far may be that of a burst, after which this much data crawls at this rate. With a
// supervisor's own slack, a link of a third of it is still measured.
constexpr double kBurstBytes = 256 << 10;
constexpr double kCrawlBytesPerSecond = 200e3;
constexpr double kSlowMemoryBytesPerSecond = 100e6;  // first touches, on a busy host
constexpr double kEvictionSeconds = 0.1;
// Evictions are outside the time budget, and take far longer than most operations.
constexpr uint32_t kMostColdSamples = 24;

int64_t ticks(double seconds) { return std::llround(seconds / kTick); }

}  // namespace

void Meter::announce(double seconds) const {
  if (observer_.alive) observer_.alive(seconds);
}

void Meter::announce_memory(uint64_t bytes) const {
  announce(static_cast<double>(bytes) / kSlowMemoryBytesPerSecond);
}

std::vector<double> Meter::average(const std::vector<std::vector<double>>& local) {
  const v1::Average how = spec_.average();
  const bool extreme = how == v1::AVERAGE_MIN || how == v1::AVERAGE_MAX;
  const int64_t sign = how == v1::AVERAGE_MIN ? -1 : 1;
  std::vector<int64_t> values(local.front().size(), extreme ? INT64_MIN : 0);
  int rank = backend_.first_rank();
  for (const std::vector<double>& samples : local) {
    if (rank++ != 0 && how == v1::AVERAGE_RANK_0) break;
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t value = sign * ticks(samples[i]);
      values[i] = extreme ? std::max(values[i], value) : values[i] + value;
    }
  }
  backend_.fold(values, extreme ? Fold::kMax : Fold::kSum);
  const double unit = kTick / (how == v1::AVERAGE_MEAN ? backend_.ranks() : 1);
  std::vector<double> seconds(values.size());
  std::ranges::transform(values, seconds.begin(),
                         [&](int64_t value) { return static_cast<double>(sign * value) * unit; });
  return seconds;
}

Meter::Times Meter::time(const Operation& operation, const Batch& batch) {
  const double per_sample = static_cast<double>(batch.iterations) * batch.aggregated;
  const double operations = per_sample * batch.samples;
  const auto bytes = static_cast<double>(operation.bytes);
  const double growth = std::max(1.0, bytes / std::max(static_cast<double>(pace_bytes_), 1.0));
  // The time of a small operation is mostly latency, which does not grow with the size.
  const double expected = pace_seconds_ * std::min(growth, std::max(1.0, bytes / 4096));
  const bool is_new = operation.bytes != pace_bytes_ || operation.collective != pace_collective_;
  const double crawling = std::min(operations * bytes, kBurstBytes) / kCrawlBytesPerSecond;
  announce((is_new ? backend_.connection_seconds(operation) : 0) +
           std::max(kMargin * operations * expected, crawling) + bytes / kSlowMemoryBytesPerSecond +
           (batch.cold ? batch.samples * kEvictionSeconds : 0));

  const std::vector<std::vector<double>> local = backend_.time(operation, batch);
  Times times{average(local)};
  for (const auto& samples : local) {
    times.per_rank.push_back(std::accumulate(samples.begin(), samples.end(), 0.0));
  }
  pace_collective_ = operation.collective;
  pace_bytes_ = operation.bytes;
  pace_seconds_ = std::accumulate(times.samples.begin(), times.samples.end(), 0.0) / operations;
  return times;
}

void Meter::run_once(const Operation& operation, bool as_graph) {
  time(operation, {.graph = as_graph});
}

void Meter::warm_up(const Operation& operation, uint32_t iterations) {
  Sampler sampler({.least_samples = iterations, .fixed_iterations = 1}, 0);
  while (const auto round = sampler.next()) sampler.add(time(operation, {round->samples}).samples);
}

void Meter::sample(const Operation& operation, Goal goal, double expected_seconds,
                   v1::Measurement& measurement) {
  Batch batch{.aggregated = std::max(spec_.aggregated(), 1U),
              .blocking = spec_.blocking(),
              .cold = spec_.cold(),
              .graph = spec_.graph_launches() > 0};
  if (batch.isolated()) goal.sample_seconds = 0;
  if (batch.cold) goal.most_samples = kMostColdSamples;
  // A slow link has no time for more than the fewest samples that have a median.
  if (expected_seconds * goal.least_samples > 2 * goal.budget_seconds) goal.least_samples = 3;
  goal.least_samples = std::max(goal.least_samples, spec_.graph_launches());
  if (spec_.iterations() > 0) {
    goal.least_samples = batch.graph ? spec_.graph_launches() : spec_.iterations();
    goal.fixed_iterations = batch.graph ? spec_.iterations() : 1;
  }

  Sampler sampler(goal, expected_seconds * batch.aggregated);
  std::vector<double> per_rank(operation.operands.size());
  const Starvation starvation(
      measurement.backend() == v1::BACKEND_NCCL ? Starvation::kOthers : Starvation::kCaller,
      goal.budget_seconds >= 0.1);
  while (const auto round = sampler.next()) {
    batch.samples = round->samples;
    batch.iterations = round->iterations;
    const Times times = time(operation, batch);
    if (sampler.add(times.samples)) {
      std::ranges::transform(per_rank, times.per_rank, per_rank.begin(), std::plus());
    }
  }
  const auto [fastest, slowest] = std::ranges::minmax(per_rank);
  int64_t worst[] = {ticks(slowest), -ticks(fastest),
                     std::llround(starvation.ratio(slowest) / kRatioTick)};
  backend_.fold(worst, Fold::kMax);

  const std::vector<double>& samples = sampler.samples();
  measurement.set_time_seconds(median(samples) / batch.aggregated);
  measurement.set_min_seconds(samples.front() / batch.aggregated);
  measurement.set_p99_seconds(percentile(samples, 0.99) / batch.aggregated);
  measurement.set_max_seconds(samples.back() / batch.aggregated);
  measurement.set_spread_ratio(spread(samples));
  measurement.set_samples(samples.size());
  measurement.set_operations(samples.size() * sampler.iterations() * batch.aggregated);
  measurement.set_stop_reason(sampler.stop_reason());
  measurement.set_imbalance_ratio(static_cast<double>(worst[0] + worst[1]) /
                                  static_cast<double>(std::max<int64_t>(worst[0], 1)));
  measurement.set_starved_ratio(static_cast<double>(worst[2]) * kRatioTick);
}

}  // namespace weft::bench
