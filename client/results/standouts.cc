#include "client/results/standouts.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

// Above the median, since one bad node of three spoils two pairs.
constexpr double kReferenceQuantile = 0.75;
constexpr double kMostOfItsGroups = 0.8;

using Seat = std::pair<std::uint32_t, int>;  // a node and a rail

struct Trouble {
  size_t groups = 0;
  size_t failed = 0;
  std::vector<double> ratios;
  std::string problem;
  std::set<int> rails;
  std::vector<std::uint32_t> nodes;

  size_t bad() const { return failed + ratios.size(); }

  void add(const Digest::Entry& entry, double ratio) {
    if (entry.rail) rails.insert(*entry.rail);
    if (ratio >= 0) return ratios.push_back(ratio);
    if (failed++ == 0) problem = entry.problem;
  }

  std::string on_rails() const {
    if (rails.empty()) return "";
    return fmt::format(" on rail{} {}", rails.size() > 1 ? "s" : "", fmt::join(rails, ","));
  }

  std::string what() const {
    if (ratios.empty()) return problem;
    const std::string slow =
        fmt::format("slow, at {:.0f}% of its peers", 100 * quantile(ratios, 0.5));
    return failed == 0 ? slow : slow + "; also " + problem;
  }
};

bool is_bad(HeatMap::Cell ratio) { return ratio && *ratio < kSlowRatio; }

// A slow probe accuses nobody, but a node that is slow with every partner does stand out.
std::set<Seat> common_to_many(const Digest& digest, const std::vector<HeatMap::Cell>& ratios) {
  std::map<Seat, std::pair<size_t, size_t>> counts;  // of bad groups, and of all
  for (size_t index = 0; index < ratios.size(); ++index) {
    const Digest::Entry& entry = digest.entries[index];
    if (!ratios[index] || !entry.rail) continue;
    for (const std::uint32_t node : entry.nodes) {
      auto& [bad, all] = counts[{node, *entry.rail}];
      bad += is_bad(ratios[index]) ? 1 : 0;
      ++all;
    }
  }
  std::set<Seat> seats;
  for (const auto& [seat, count] : counts) {
    const auto [bad, all] = count;
    if (bad > 1 && static_cast<double>(bad) >= kMostOfItsGroups * static_cast<double>(all))
      seats.insert(seat);
  }
  return seats;
}

}  // namespace

double quantile(std::vector<double> values, double share) {
  const auto position = static_cast<size_t>(share * static_cast<double>(values.size()));
  const auto chosen = values.begin() + static_cast<long>(std::min(position, values.size() - 1));
  std::ranges::nth_element(values, chosen);
  return *chosen;
}

std::vector<HeatMap::Cell> ratios_to_peers(const Digest& digest) {
  using Kind = std::pair<std::uint32_t, size_t>;
  std::map<Kind, std::vector<double>> readings;
  for (const Digest::Entry& entry : digest.entries) {
    for (const Digest::Peak& peak : entry.peaks) {
      if (peak.is_telling && !digest.text(entry.peers).empty()) {
        readings[{entry.peers, peak.series}].push_back(peak.bandwidth);
      }
    }
  }
  std::map<Kind, double> references;
  for (auto& [kind, values] : readings) {
    if (values.size() > 1) references[kind] = quantile(std::move(values), kReferenceQuantile);
  }
  std::vector<HeatMap::Cell> ratios;
  for (const Digest::Entry& entry : digest.entries) {
    HeatMap::Cell& ratio = ratios.emplace_back();
    if (entry.ending == Group::kFailed) ratio = HeatMap::kFailed;
    for (const Digest::Peak& peak : entry.peaks) {
      const auto reference = references.find({entry.peers, peak.series});
      if (peak.is_telling && reference != references.end() && reference->second > 0) {
        take_worst(ratio, peak.bandwidth / reference->second);
      }
    }
  }
  return ratios;
}

std::vector<std::string> standouts_of(const Digest& digest,
                                      const std::vector<HeatMap::Cell>& ratios) {
  const std::set<Seat> accused = common_to_many(digest, ratios);
  std::map<std::uint32_t, Trouble> by_node;
  std::map<std::uint32_t, Trouble> by_label;
  std::map<std::vector<std::uint32_t>, Trouble> by_group;
  for (size_t index = 0; index < ratios.size(); ++index) {
    const Digest::Entry& entry = digest.entries[index];
    ++by_label[entry.label].groups;
    if (!is_bad(ratios[index])) continue;
    bool is_explained = false;
    for (const std::uint32_t node : entry.nodes) {
      if (!accused.contains({node, entry.rail.value_or(-1)})) continue;
      by_node[node].add(entry, *ratios[index]);
      is_explained = true;
    }
    if (is_explained) continue;
    Trouble& trouble =
        digest.text(entry.label).empty() ? by_group[entry.nodes] : by_label[entry.label];
    trouble.add(entry, *ratios[index]);
    trouble.nodes.insert(trouble.nodes.end(), entry.nodes.begin(), entry.nodes.end());
  }
  std::vector<std::pair<double, std::string>> lines;
  const auto add_line = [&](const Trouble& trouble, const std::string& where,
                            const std::string& extent) {
    lines.emplace_back(
        trouble.failed > 0 ? -1 : quantile(trouble.ratios, 0.5),
        fmt::format("{}{}{}: {}", where, trouble.on_rails(), extent, trouble.what()));
  };
  for (const auto& [node, trouble] : by_node) {
    add_line(trouble, digest.text(node),
             fmt::format(", whoever the partner ({})", counted(trouble.bad(), "group")));
  }
  for (const auto& [label, trouble] : by_label) {
    if (trouble.bad() == 0) continue;
    add_line(trouble, digest.text(label),
             fmt::format(", {} of {} ({})", trouble.bad(), counted(trouble.groups, "group"),
                         brief_hostlist(digest.names(trouble.nodes))));
  }
  for (const auto& [nodes, trouble] : by_group) {
    const bool repeats = trouble.bad() > std::max<size_t>(trouble.rails.size(), 1);
    add_line(trouble, describe_place(digest.names(nodes), {}),
             repeats ? ", " + counted(trouble.bad(), "time") : "");
  }
  std::ranges::sort(lines);
  std::vector<std::string> standouts;
  standouts.reserve(lines.size() + digest.counters.size());
  for (auto& [badness, line] : lines) standouts.push_back(std::move(line));
  standouts.insert(standouts.end(), digest.counters.begin(), digest.counters.end());
  return standouts;
}

}  // namespace weft::client
