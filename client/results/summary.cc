#include "client/results/summary.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "client/results/standouts.h"
#include "common/enum_name.h"
#include "common/text.h"
#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

constexpr size_t kMostLines = 8;
constexpr size_t kMostPairRows = 20;

std::vector<Summary::Figure> figures_of(const Digest& digest, bool by_ranks) {
  struct Readings {
    std::vector<double> bandwidths;
    std::vector<double> latencies;
    std::vector<double> sizes;
  };
  std::map<std::pair<size_t, std::string>, Readings> by_kind;
  for (const Digest::Entry& entry : digest.entries) {
    const std::string& label = digest.text(entry.label);
    std::string kind = label.empty() ? "" : ", " + label.substr(0, label.find(' ')) + " switches";
    if (by_ranks && entry.ranks > 0) kind = ", " + counted(entry.ranks, "rank");
    for (const Digest::Peak& peak : entry.peaks) {
      Readings& readings = by_kind[{peak.series, kind}];
      readings.bandwidths.push_back(peak.bandwidth);
      readings.latencies.push_back(peak.latency);
      readings.sizes.push_back(static_cast<double>(peak.bytes));
    }
  }
  std::vector<Summary::Figure> figures;
  figures.reserve(by_kind.size());
  for (const auto& [kind, readings] : by_kind) {
    figures.push_back({digest.series[kind.first].name() + kind.second, readings.sizes.size(),
                       static_cast<std::uint64_t>(quantile(readings.sizes, 0.5)),
                       quantile(readings.bandwidths, 0.5), quantile(readings.bandwidths, 0),
                       quantile(readings.latencies, 0.5)});
  }
  return figures;
}

Summary summarize(const Digest& digest, bool by_ranks) {
  Summary summary{.figures = figures_of(digest, by_ranks), .ratios = ratios_to_peers(digest)};
  summary.standouts = standouts_of(digest, summary.ratios);
  std::map<std::string, std::vector<std::uint32_t>> by_problem;
  for (const Digest::Entry& entry : digest.entries) {
    if (entry.ending != Group::kVoid) continue;
    auto& nodes = by_problem[entry.problem];
    nodes.insert(nodes.end(), entry.nodes.begin(), entry.nodes.end());
  }
  for (const auto& [problem, nodes] : by_problem) {
    summary.left_out.push_back(brief_hostlist(digest.names(nodes)) + ": " + problem);
  }
  return summary;
}

HeatMap pair_map(const Digest& digest, const Summary& summary, size_t most_rows) {
  std::set<std::uint32_t> seen;
  for (const Digest::Entry& entry : digest.entries)
    seen.insert(entry.nodes.begin(), entry.nodes.end());
  std::vector<std::uint32_t> nodes(seen.begin(), seen.end());
  std::ranges::sort(nodes, natural_less,
                    [&](std::uint32_t node) -> auto& { return digest.text(node); });
  const size_t per_row = (nodes.size() + most_rows - 1) / most_rows;
  HeatMap map{.title = "Bus bandwidth of each pair against its peers, on its worst rail",
              .is_pairs = true};
  if (per_row > 1) map.title += fmt::format("; the worst in blocks of {}", per_row);
  std::unordered_map<std::uint32_t, size_t> rows;
  for (size_t first = 0; first < nodes.size(); first += per_row) {
    std::vector<std::string> names;
    for (size_t index = first; index < std::min(first + per_row, nodes.size()); ++index) {
      rows[nodes[index]] = map.rows.size();
      names.push_back(digest.text(nodes[index]));
    }
    map.rows.push_back(brief_hostlist(std::move(names), 24));
    map.columns.push_back(std::to_string(map.rows.size()));
  }
  map.cells.assign(map.rows.size(), std::vector<HeatMap::Cell>(map.rows.size()));
  for (size_t index = 0; index < summary.ratios.size(); ++index) {
    const auto& pair = digest.entries[index].nodes;
    if (!summary.ratios[index] || pair.size() != 2) continue;
    take_worst(map.cells[rows[pair[0]]][rows[pair[1]]], *summary.ratios[index]);
    take_worst(map.cells[rows[pair[1]]][rows[pair[0]]], *summary.ratios[index]);
  }
  return map;
}

}  // namespace

Summary summarize_run(const Digest& digest, const v1::Run& run) {
  Summary summary = summarize(digest, false);
  summary.is_pairs = run.request().pattern() == v1::PATTERN_ALL_PAIRS;
  const auto [whole, failed, stopped] = digest.endings;
  for (const v1::SkippedNodes& skipped : run.plan().skipped()) {
    summary.left_out.push_back(brief_hostlist(skipped.nodes()) + ": " + skipped.reason());
  }
  if (failed > 0) {
    summary.verdict = {kExitFaulty, "failed"};
  } else if (!summary.standouts.empty()) {
    summary.verdict = {kExitSuspect, "suspect"};
  } else if (!is_whole(run) || stopped > 0) {
    summary.verdict = {kExitUnknown, "incomplete"};
  } else {
    summary.verdict = {kExitHealthy, "passed"};
  }
  summary.headline =
      fmt::format("run {}{}: {}, on {}; {} of {} measured{}", run.id(),
                  run.state() == v1::RUN_STATE_DONE ? "" : " (" + enum_name(run.state()) + ")",
                  describe_request(run.request()), brief_hostlist(run.plan().nodes(), 40), whole,
                  counted(std::max<size_t>(run.plan().groups(), digest.entries.size()), "group"),
                  failed > 0 ? fmt::format(", {} failed", failed) : "");
  return summary;
}

Summary summarize_file(const Digest& digest, const std::string& name) {
  Summary summary = summarize(digest, true);
  const size_t failed = digest.endings[Group::kFailed];
  summary.verdict = failed > 0 ? Verdict{kExitFaulty, "failed"} : Verdict{kExitHealthy, "passed"};
  summary.headline = fmt::format(
      "{}: {}, {}{}", name == "-" ? "standard input" : name,
      counted(failed + digest.endings[Group::kWhole], "run"), counted(digest.rows, "measurement"),
      failed > 0 ? fmt::format("; {} failed, cut short or empty", failed) : "");
  return summary;
}

HeatMap heat_map_of(const Digest& digest, const Summary& summary, size_t most_rows) {
  if (std::ranges::count_if(summary.ratios, &HeatMap::Cell::has_value) < 2) return {};
  if (summary.is_pairs) return pair_map(digest, summary, most_rows);
  std::vector<RailCells> cells;  // by the number of the node's name
  for (size_t index = 0; index < summary.ratios.size(); ++index) {
    const Digest::Entry& entry = digest.entries[index];
    if (!summary.ratios[index] || digest.text(entry.peers).empty()) continue;
    for (const std::uint32_t node : entry.nodes) {
      if (node >= cells.size()) cells.resize(node + 1);
      cells[node].node = digest.text(node);
      take_worst(cells[node].by_rail[entry.rail.value_or(-1)], *summary.ratios[index]);
    }
  }
  return rail_map("Bus bandwidth of each node's worst group against its peers", cells, "GPUs");
}

void print_summary(Screen& screen, const Digest& digest, const Summary& summary) {
  screen.verdict(summary.verdict.code, summary.verdict.word, summary.headline);
  screen.list("Stands out:", summary.standouts, kMostLines);
  screen.list("Not measured:", summary.left_out, kMostLines);
  std::vector<std::string> figures;
  figures.reserve(summary.figures.size());
  for (const Summary::Figure& figure : summary.figures) {
    figures.push_back(
        fmt::format("{}: {} at {}{}{}", figure.name, format_bandwidth(figure.bandwidth),
                    format_size(figure.bytes),
                    figure.groups > 1 ? fmt::format(" (median of {}, least {})", figure.groups,
                                                    format_bandwidth(figure.least_bandwidth))
                                      : "",
                    figure.latency > 0 ? ", latency " + format_duration(figure.latency) : ""));
  }
  screen.list("Bus bandwidth:", figures, kMostLines + 2);
  print_heat_map(screen, heat_map_of(digest, summary, kMostPairRows));
}

}  // namespace weft::client
