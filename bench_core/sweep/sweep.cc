#include "bench_core/sweep/sweep.h"

#include <fmt/format.h>

#include <chrono>

#include "bench_core/sweep/ladder.h"
#include "bench_core/sweep/meter.h"
#include "bench_core/sweep/trial.h"

namespace weft::bench {
namespace {

constexpr Goal kSweepGoal{
    .sample_seconds = 200e-6, .precision = 0.01, .budget_seconds = 0.01, .samples_if_scattered = 7};
constexpr uint64_t kFirstPilotBytes = 256 << 10;
constexpr uint64_t kPilotStep = 8;

std::string describe(const Series& series) {
  return fmt::format("{} {}{}{}", info(series.collective).name, info(series.datatype).name,
                     series.reduction ? " " : "",
                     series.reduction ? info(*series.reduction).name : "");
}

class Sweep {
 public:
  Sweep(Backend& backend, const v1::Measurement& group, const v1::SweepSpec& spec,
        const Observer& observer)
      : backend_(backend),
        group_(group),
        spec_(spec),
        observer_(observer),
        meter_(backend, spec, observer),
        sizes_(sizes(spec)) {}

  void run(Series series) {
    if (series.root >= backend_.ranks()) {
      throw std::invalid_argument(
          fmt::format("there is no root {} among {} ranks", *series.root, backend_.ranks()));
    }
    const bool each_root = series.root == -1;
    for (int turn = 0; turn < (each_root ? backend_.ranks() : 1); ++turn) {
      if (each_root) series.root = turn;
      for (uint32_t cycle = 0; cycle < std::max(spec_.cycles(), 1U); ++cycle) {
        spec_.ladder() ? climb(series) : step_through(series);
      }
    }
  }

 private:
  void step_through(const Series& series) {
    Goal goal = kSweepGoal;
    if (spec_.budget_seconds() > 0) goal.budget_seconds = spec_.budget_seconds();
    reserve(sizes_.back());
    for (const uint64_t bytes : sizes_) {
      pilot(series, bytes);
      for (const bool in_place : placements(spec_)) {
        Trial trial(backend_, spec_, series, bytes, in_place);
        v1::Measurement measurement = check(trial);
        meter_.sample(trial.operation(), goal, 0, measurement);
        deliver(series, trial.operation(), measurement);
      }
    }
  }

  void climb(const Series& series) {
    Goal top_goal = kTopGoal;
    if (spec_.budget_seconds() > 0) top_goal.budget_seconds = spec_.budget_seconds();
    std::vector<Rung> climbed;
    for (const uint64_t bytes : sizes_) {
      reserve(std::max(bytes, std::min(kFirstPilotBytes, sizes_.back())));
      pilot(series, bytes);
      Trial trial(backend_, spec_, series, bytes, placements(spec_).front());
      v1::Measurement measurement = check(trial);
      meter_.sample(trial.operation(), climbed.empty() ? kFootGoal : kRungGoal, 0, measurement);
      climbed.push_back({bytes, measurement.time_seconds()});
      if (hinges_on_latency(climbed)) retake_latency(series, climbed.front());
      bool top = bytes == sizes_.back() || is_top(climbed);
      if (top) {
        meter_.sample(trial.operation(), top_goal, measurement.time_seconds(), measurement);
        // The first look may have met a hiccup.
        climbed.back().seconds = measurement.time_seconds();
        top = climbed.back().seconds > 0.002 || is_top(climbed);
      }
      deliver(series, trial.operation(), measurement);
      if (top) break;
    }
  }

  void retake_latency(const Series& series, Rung& foot) {
    const Trial trial(backend_, spec_, series, foot.bytes, placements(spec_).front());
    v1::Measurement again = group_;
    // On a copy, since the next operation's time is estimated from that of the last large one.
    Meter(meter_).sample(trial.operation(), kFootGoal, 0, again);
    foot.seconds = std::min(foot.seconds, again.time_seconds());
  }

  // Makes sure of buffers for `bytes` on every rank, or fails on all of them.
  void reserve(uint64_t bytes) {
    bytes += spec_.misalignment() * sizeof(uint64_t);
    if (reserved_ && bytes <= *reserved_) return;
    reserved_.reset();
    meter_.announce_memory(bytes);
    std::string reason = "another rank has too little memory";
    int64_t failed = 0;
    try {
      backend_.allocate(bytes, spec_.buffers());
    } catch (const OutOfMemory& error) {
      reason = error.what();
      failed = 1;
    }
    backend_.fold({&failed, 1}, Fold::kMax);
    if (failed != 0) {
      throw OutOfMemory(fmt::format("cannot hold two buffers of {} bytes: {}", bytes, reason));
    }
    backend_.enroll();
    reserved_ = bytes;
  }

  // A jump to a large size goes by a few single operations, so that its time can be estimated.
  void pilot(const Series& series, uint64_t bytes) {
    for (uint64_t size = std::max(kFirstPilotBytes, kPilotStep * meter_.paced_bytes());
         2 * size <= bytes; size *= kPilotStep) {
      meter_.run_once(Trial(backend_, spec_, series, size, false).operation(), false);
    }
  }

  // Runs the verified operations, which also connect and warm up whatever this size uses.
  v1::Measurement check(Trial& trial) {
    const Operation& operation = trial.operation();
    const bool graph = spec_.graph_launches() > 0;
    if (graph) meter_.run_once(operation, false);  // connections are made outside the capture
    v1::Measurement measurement = group_;
    for (uint32_t done = 0; done < std::max(spec_.checks(), 1U); ++done) {
      meter_.announce_memory(2 * operation.bytes);
      trial.prepare(++seed_);
      if (spec_.checks() == 0) break;
      meter_.run_once(operation, graph);
      meter_.announce_memory(operation.bytes);
      trial.verify(seed_);
    }
    if (spec_.checks() > 0) trial.report(measurement);
    const uint32_t least_warmup = spec_.checks() == 0 ? 1 : 0;
    meter_.warm_up(operation, spec_.has_warmup() ? spec_.warmup() : least_warmup);
    return measurement;
  }

  void deliver(const Series& series, const Operation& operation, v1::Measurement& m) const {
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    m.set_timestamp(std::chrono::duration<double>(now).count());
    m.set_collective(series.collective);
    m.set_datatype(series.datatype);
    if (series.reduction) m.set_reduction(*series.reduction);
    if (series.root) m.set_root(*series.root);
    m.set_user_defined(series.user_defined);
    m.set_in_place(operation.in_place);
    m.set_count(operation.count);
    m.set_size_bytes(operation.bytes);
    if (m.time_seconds() > 0) {
      m.set_algorithm_bandwidth(static_cast<double>(operation.bytes) / m.time_seconds());
    }
    m.set_bus_bandwidth(m.algorithm_bandwidth() * info(series.collective).bus_factor(m.ranks()));
    if (observer_.measured) observer_.measured(m);
  }

  Backend& backend_;
  const v1::Measurement& group_;
  const v1::SweepSpec& spec_;
  const Observer& observer_;
  Meter meter_;
  std::vector<uint64_t> sizes_;
  std::optional<uint64_t> reserved_;
  uint32_t seed_ = 0;
};

}  // namespace

void run_sweep(Backend& backend, const v1::Measurement& group, const v1::SweepSpec& spec,
               const Observer& observer) {
  Sweep sweep(backend, group, spec, observer);
  std::vector<std::string> failures;
  std::vector<std::string> skipped;
  const std::vector<Series> all_series = series_of(spec);
  for (const Series& series : all_series) {
    try {
      sweep.run(series);
    } catch (const std::invalid_argument& error) {
      const std::string reason = fmt::format("{}: {}", describe(series), error.what());
      const bool skip =
          spec.skip_unsupported() && dynamic_cast<const Unsupported*>(&error) != nullptr;
      (skip ? skipped : failures).push_back(reason);
      if (skip && observer.skipped) observer.skipped(reason);
    }
  }
  if (skipped.size() == all_series.size()) failures = skipped;
  if (failures.empty()) return;
  const size_t others = failures.size() - 1;
  throw std::invalid_argument(
      others == 0 ? failures[0] : fmt::format("{} (and {} more like it)", failures[0], others));
}

}  // namespace weft::bench
