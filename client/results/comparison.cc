#include "client/results/comparison.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "client/results/digest.h"
#include "client/screen.h"
#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

constexpr size_t kMostFailures = 100;
constexpr size_t kMostSizes = 4096;
constexpr double kSigmas = 3;
// Latency varies from one launch to the next by far more than it does within one.
constexpr double kLatencyToleranceFactor = 5;
constexpr std::uint64_t kLeastBandwidthBytes = 64 << 10;
constexpr double kLongSeconds = 0.002;
// Ladders end at different sizes, so their tops are also kept under this one, in seconds per byte.
constexpr std::uint64_t kTopOfLadder = UINT64_MAX;
// The rungs below the top are timed only briefly.
constexpr double kRungNoise = 0.1;

using Curve = std::map<std::uint64_t, Sample::Times>;
using Pools = std::map<Sample::Shape, Sample::Curves>;

std::string describe_shape(const Sample::Shape& shape) {
  if (shape.ranks == 0) return "an unknown number of ranks";
  return counted(shape.ranks, "rank") +
         (shape.nodes > 0 ? " on " + counted(shape.nodes, "node") : "") +
         (shape.kind.empty() ? "" : ", " + shape.kind + " switches");
}

struct Step {
  std::uint64_t bytes;
  const Sample::Times* before;
  const Sample::Times* after;
  bool is_bandwidth;
  double allowance;

  double slowing() const { return after->log_seconds() - before->log_seconds(); }
};

std::vector<Step> common_steps(const Curve& before, const Curve& after, double tolerance) {
  std::vector<Step> steps;
  const double latency = std::exp(before.begin()->second.log_seconds());
  for (const auto& [bytes, times] : before) {
    const auto other = after.find(bytes);
    if (other == after.end()) continue;
    const double seconds = std::exp(times.log_seconds());
    const bool is_bandwidth =
        bytes == kTopOfLadder ||
        (bytes >= kLeastBandwidthBytes && (seconds >= kLongSeconds || seconds >= 10 * latency ||
                                           bytes >= kLeastBandwidthBytes << 8));
    double floor = -std::log1p(-tolerance);
    if (!is_bandwidth) {
      // Waiting for a CPU adds to a short operation in full.
      floor = kLatencyToleranceFactor * floor +
              kSigmas * std::max(times.starved_sum / times.count,
                                 other->second.starved_sum / other->second.count);
    }
    const double noise = kSigmas * std::sqrt(times.uncertainty() + other->second.uncertainty());
    steps.push_back({bytes, &times, &other->second, is_bandwidth, std::max(floor, noise)});
  }
  return steps;
}

// One size alone is a hiccup, unless it is the largest. A real change moves its neighbours too.
std::vector<const Step*> moved(const std::vector<Step>& steps, double direction) {
  std::vector<const Step*> all;
  std::vector<const Step*> stretch;
  const auto end_stretch = [&](bool at_end) {
    const auto by_bandwidth = std::ranges::count_if(stretch, &Step::is_bandwidth);
    if (stretch.size() >= std::min<size_t>(3, steps.size()) || by_bandwidth >= (at_end ? 1 : 2)) {
      all.insert(all.end(), stretch.begin(), stretch.end());
    }
    stretch.clear();
  };
  for (const Step& step : steps) {
    if (direction * step.slowing() > step.allowance) {
      stretch.push_back(&step);
    } else {
      end_stretch(false);
    }
  }
  end_stretch(true);
  return all;
}

class Matcher {
 public:
  Matcher(Comparison& result, double tolerance) : result_(result), tolerance_(tolerance) {}

  void match(const Sample::Curves& before, const Sample::Curves& after, const std::string& place) {
    for (const auto& [series, curve] : before) {
      const auto other = after.find(series);
      const auto steps = other == after.end() ? std::vector<Step>()
                                              : common_steps(curve, other->second, tolerance_);
      if (steps.empty()) {
        note("first", series.name() + (other == after.end() ? "" : " at these sizes"));
      } else {
        judge(steps, series.name(), place);
      }
    }
    for (const auto& [series, curve] : after) {
      if (!before.contains(series)) note("second", series.name());
    }
  }

  // Groups that are not on the same nodes can still be of the same shape.
  void match_pools(const Pools& before, Pools after) {
    for (const auto& [shape, curves] : before) {
      auto other = after.find(shape);
      if (other == after.end() && before.size() == 1 && after.size() == 1) {
        const Sample::Shape& theirs = after.begin()->first;
        const auto fits = [](auto a, auto b) { return a == 0 || b == 0 || a == b; };
        if (fits(shape.ranks, theirs.ranks) && fits(shape.nodes, theirs.nodes))
          other = after.begin();
      }
      if (other == after.end()) {
        note("first", "groups of " + describe_shape(shape));
        continue;
      }
      match(curves, other->second, describe_shape(std::max(shape, other->first)));
      after.erase(other);
    }
    for (const auto& [shape, curves] : after) note("second", "groups of " + describe_shape(shape));
  }

 private:
  void judge(const std::vector<Step>& steps, const std::string& series, const std::string& place) {
    Comparison::Trend trend = Comparison::kSlower;
    std::vector<const Step*> shifted = moved(steps, 1);
    if (shifted.empty()) {
      shifted = moved(steps, -1);
      trend = shifted.empty() ? Comparison::kSame : Comparison::kFaster;
    }
    const Step& shown = shifted.empty() ? steps.back() : *shifted.back();
    const std::uint64_t bytes = shown.after->bytes;
    const double scale = shown.bytes == kTopOfLadder ? static_cast<double>(bytes) : 1;
    result_.changes.push_back(
        {trend, series, place, bytes, shown.before->bandwidth(), shown.after->bandwidth(),
         scale * std::exp(shown.before->log_seconds()),
         scale * std::exp(shown.after->log_seconds()), std::expm1(shown.allowance)});
  }

  void note(const char* side, const std::string& what) {
    std::string text = fmt::format("only in the {}: {}", side, what);
    if (noted_.insert(text).second) result_.unmatched.push_back(std::move(text));
  }

  Comparison& result_;
  double tolerance_;
  std::set<std::string> noted_;
};

Sample::Times times_of(const v1::Measurement& row, double seconds, double least_noise) {
  const double log_seconds = std::log(seconds);
  // Samples in a row are not independent, so many count for only a few.
  const double noise =
      std::max(least_noise, row.spread_ratio() / std::sqrt(std::clamp(row.samples(), 1U, 4U)));
  return {1,
          log_seconds,
          log_seconds * log_seconds,
          row.bus_bandwidth(),
          noise * noise,
          row.starved_ratio(),
          row.size_bytes()};
}

Pools pool_the_rest(const Sample& sample, const Sample& other) {
  Pools pools;
  for (const auto& [place, curves] : sample.places) {
    if (other.places.contains(place)) continue;
    for (const auto& [series, curve] : curves) {
      for (const auto& [bytes, times] : curve) pools[place.shape][series][bytes].merge(times);
    }
  }
  return pools;
}

Settings with_nodes(const Sample& sample) {
  Settings settings = sample.settings;
  std::set<std::string> lists;
  for (const auto& [place, curves] : sample.places) {
    if (!place.nodes.empty()) lists.insert(place.nodes);
  }
  if (lists.size() == 1) settings.try_emplace("nodes", *lists.begin());
  return settings;
}

std::vector<Comparison::Difference> differences(const Settings& before, Settings after) {
  std::vector<Comparison::Difference> list;
  for (const auto& [name, value] : before) {
    const auto other = after.extract(name);
    if (!other || other.mapped() != value)
      list.push_back({name, value, other ? other.mapped() : ""});
  }
  for (const auto& [name, value] : after) list.push_back({name, "", value});
  // What only one side records is less likely to be news.
  std::ranges::sort(list, {}, [](const Comparison::Difference& entry) {
    return std::pair(entry.before.empty() || entry.after.empty(), std::string_view(entry.name));
  });
  return list;
}

}  // namespace

void Sample::Times::merge(const Times& other) {
  count += other.count;
  log_sum += other.log_sum;
  log_squares += other.log_squares;
  bandwidth_sum += other.bandwidth_sum;
  noise_squares += other.noise_squares;
  starved_sum += other.starved_sum;
  bytes = other.bytes;
}

double Sample::Times::uncertainty() const {
  const double between = count > 1 ? (log_squares - log_sum * log_seconds()) / (count - 1) : 0;
  return std::max(between, noise_squares / count) / count;
}

void Sample::add(const Group& group) {
  merge_settings(settings, group.settings);
  if (group.ending == Group::kVoid) is_whole = false;
  if (group.ending == Group::kFailed) {
    if (failures.size() < kMostFailures) {
      failures.push_back(describe_place(group.nodes, group.rail) + ": " + group.problem);
    }
    return;
  }
  std::vector<std::string> nodes = group.nodes;
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  const Place place{{group.ranks, nodes.size(), group.label.substr(0, group.label.find(' '))},
                    fold_hostlist(nodes),
                    group.rail};
  Curves* curves = nullptr;
  for (auto row = group.rows.begin(); row != group.rows.end(); ++row) {
    if (row->size_bytes() == 0 || !(row->time_seconds() > 0)) continue;
    if (curves == nullptr) curves = &places[place];
    Curve& curve = (*curves)[Series::of(group, *row)];
    if (curve.size() >= kMostSizes && !curve.contains(row->size_bytes())) continue;
    const bool is_last = row + 1 == group.rows.end() || row[1].size_bytes() <= row->size_bytes();
    const bool is_rung = group.is_ladder && !is_last;
    curve[row->size_bytes()].merge(times_of(*row, row->time_seconds(), is_rung ? kRungNoise : 0));
    if (group.is_ladder && is_last && group.ending == Group::kWhole) {
      curve[kTopOfLadder].merge(
          times_of(*row, row->time_seconds() / static_cast<double>(row->size_bytes()), 0));
    }
  }
}

Comparison compare(const Sample& before, const Sample& after, double tolerance) {
  if (before.places.empty()) {
    throw std::invalid_argument(
        fmt::format("{} cannot be a baseline: {}", before.name,
                    before.failures.empty() ? "it has no measurements" : before.failures.front()));
  }
  Comparison result{.before = before.name,
                    .after = after.name,
                    .settings = differences(with_nodes(before), with_nodes(after)),
                    .failures = after.failures};
  for (const std::string& failure : before.failures)
    result.unmatched.push_back("left out of the first: " + failure);
  Matcher matcher(result, tolerance);
  for (const auto& [place, curves] : before.places) {
    const auto other = after.places.find(place);
    if (other == after.places.end()) continue;
    matcher.match(curves, other->second,
                  place.nodes.empty() ? describe_shape(place.shape)
                                      : describe_place({place.nodes}, place.rail));
  }
  matcher.match_pools(pool_the_rest(before, after), pool_the_rest(after, before));
  if (result.changes.empty() && result.failures.empty()) {
    std::string reasons;
    for (const std::string& text : result.unmatched) reasons += "; " + text;
    throw std::invalid_argument(fmt::format("{} and {} have no like measurements{:.600}",
                                            before.name, after.name, reasons));
  }
  std::ranges::sort(result.changes, {}, [](const Comparison::Change& change) {
    return std::pair(change.trend, change.seconds_before / change.seconds_after);
  });
  if (!result.failures.empty() || result.changes.front().trend == Comparison::kSlower) {
    result.verdict = {kExitFaulty, "regression"};
  } else {
    result.verdict =
        after.is_whole ? Verdict{kExitHealthy, "passed"} : Verdict{kExitUnknown, "incomplete"};
  }
  return result;
}

}  // namespace weft::client
