#include "client/results/digest.h"

#include <absl/strings/str_split.h>

#include <algorithm>

namespace weft::client {
namespace {

constexpr std::uint64_t kLeastTellingBytes = 128 << 10;
constexpr std::uint64_t kMostLatencyBytes = 4 << 10;
constexpr double kLongOperationSeconds = 0.02;
constexpr double kStarvedRatio = 0.5;
constexpr size_t kMostCurves = 4096;
constexpr size_t kMostDigestPoints = 4096;

}  // namespace

void Range::add(double value) {
  least = std::min(least, value);
  most = std::max(most, value);
  sum += value;
  ++count;
}

std::uint32_t Digest::intern(const std::string& text) {
  const auto [entry, is_new] = ids_.try_emplace(text, texts_.size());
  if (is_new) texts_.push_back(text);
  return entry->second;
}

std::vector<std::string> Digest::names(const std::vector<std::uint32_t>& nodes) const {
  std::vector<std::string> list;
  list.reserve(nodes.size());
  for (const std::uint32_t node : nodes) list.push_back(texts_[node]);
  return list;
}

void Digest::add(const Group& group) {
  endings.at(group.ending) += group.copies;
  rows += group.rows.size();
  merge_settings(settings, group.settings);
  counters.insert(counters.end(), group.counters.begin(), group.counters.end());
  std::vector<Peak> peaks = add_rows(group);
  if (entries.size() >= most_entries_ &&
      (group.ending == Group::kWhole || entries.size() / 2 >= most_entries_)) {
    return;
  }
  std::vector<std::uint32_t> nodes;
  for (const std::string& name : group.nodes) {
    if (nodes.empty() || text(nodes.back()) != name) nodes.push_back(intern(name));
  }
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  if (group.ending != Group::kWhole) peaks.clear();
  entries.push_back({std::move(nodes), group.ranks, group.rail, group.ending, group.problem,
                     intern(group.label), intern(group.peers), std::move(peaks)});
}

std::vector<Digest::Peak> Digest::add_rows(const Group& group) {
  struct Ends {
    std::uint64_t least_bytes = UINT64_MAX;
    Peak peak;
    Range top;
  };
  std::map<size_t, Ends> by_series;
  for (const v1::Measurement& row : group.rows) {
    if (row.size_bytes() == 0 || curves.size() > kMostCurves) continue;
    const auto [known, is_new] = series_ids_.try_emplace(Series::of(group, row), series.size());
    if (is_new) series.push_back(known->first);
    Curve& curve = curves[{known->second, group.ranks}];
    if (curve.size() < kMostDigestPoints || curve.contains(row.size_bytes())) {
      Point& point = curve[row.size_bytes()];
      point.bandwidth.add(row.bus_bandwidth());
      point.seconds.add(row.time_seconds());
    }

    auto& [least_bytes, peak, top] = by_series[known->second];
    peak.series = known->second;
    if (row.size_bytes() < least_bytes && row.size_bytes() <= kMostLatencyBytes) {
      least_bytes = row.size_bytes();
      peak.latency = row.time_seconds();
    }
    if (row.size_bytes() < peak.bytes) continue;
    if (std::exchange(peak.bytes, row.size_bytes()) < row.size_bytes()) top = {};
    top.add(row.bus_bandwidth());
    peak.bandwidth = top.mean();
    peak.is_telling =
        row.starved_ratio() <= kStarvedRatio &&
        (peak.bytes >= kLeastTellingBytes || row.time_seconds() > kLongOperationSeconds);
  }
  std::vector<Peak> peaks;
  peaks.reserve(by_series.size());
  for (const auto& [id, ends] : by_series) peaks.push_back(ends.peak);
  return peaks;
}

void merge_settings(Settings& into, const Settings& more) {
  constexpr size_t kLongestList = 200;
  constexpr size_t kMostNames = 1000;
  for (const auto& [name, value] : more) {
    if (into.size() >= kMostNames) return;
    std::string& list = into.try_emplace(name, value).first->second;
    if (list == value || list.size() > kLongestList) continue;
    const std::vector<absl::string_view> values = absl::StrSplit(list, "; ");
    if (std::ranges::count(values, value) == 0) list += "; " + value;
  }
}

}  // namespace weft::client
