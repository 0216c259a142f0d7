#include "client/status_text.h"

#include <absl/strings/str_join.h>

#include <cmath>
#include <map>

#include "client/heat_map.h"
#include "client/verdict.h"
#include "common/enum_name.h"
#include "common/text.h"

namespace weft::client {
namespace {

constexpr int kFewNodes = 32;
constexpr int kMostReadingLines = 16;
constexpr int kMostFindingsInFull = 4;
constexpr size_t kMostFindingLines = 10;
constexpr size_t kMostLinesPerState = 6;

void print_headline(Screen& screen, const v1::StatusReply& status) {
  std::map<v1::NodeState, size_t> counts;
  for (const auto& node : status.nodes()) ++counts[node.state()];
  std::string nodes = counts.empty()
                          ? (status.trouble().empty() ? "no agent has connected yet" : "no nodes")
                          : counted(status.nodes_size(), "node");
  for (const auto& [state, count] : counts)
    nodes += fmt::format(", {} {}", count, enum_name(state));
  const Verdict verdict = verdict_of(status);
  screen.verdict(
      verdict.code, verdict.word,
      (status.findings().empty() ? "no findings" : counted(status.findings_size(), "finding")) +
          "; " + nodes);
}

void print_findings(Screen& screen, const v1::StatusReply& status) {
  std::vector<const v1::FindingRecord*> worst_first;
  for (const auto& record : status.findings()) worst_first.push_back(&record);
  std::ranges::sort(worst_first, {}, [](const v1::FindingRecord* record) {
    const v1::Finding& finding = record->finding();
    return std::pair(-finding.loss() * std::max(finding.nodes_size(), 1), finding.id());
  });
  std::vector<std::string> others;
  for (int shown = 0; const v1::FindingRecord* record : worst_first) {
    if (shown++ < kMostFindingsInFull) {
      print_finding(screen, *record, status.time());
    } else {
      others.push_back(fmt::format("[{}] {}", record->finding().id(), record->finding().summary()));
    }
  }
  screen.list("Also ('weft explain' has them in full):", others, kMostFindingLines);
}

std::string remarks_on(const v1::NodeStatus& node, const v1::StatusReply& status) {
  std::vector<std::string> remarks;
  if (node.paused()) remarks.emplace_back("paused");
  if (node.busy()) remarks.emplace_back("busy");
  // Each job has its own name, so these notes are given only for a few nodes.
  if (node.state() != v1::NODE_STATE_HEALTHY || status.nodes_size() <= kFewNodes) {
    remarks.insert(remarks.end(), node.notes().begin(), node.notes().end());
  }
  if (node.busy() && node.measured_at() > 0) {
    const double hours = (status.time() - node.measured_at()) / 3600;
    remarks.emplace_back(hours < 1    ? "measured in the last hour"
                         : hours < 24 ? "measured in the last day"
                                      : "measured over a day ago");
  }
  return absl::StrJoin(remarks, "; ");
}

void print_nodes(Screen& screen, const v1::StatusReply& status) {
  std::map<v1::NodeState, std::map<std::string, std::vector<std::string>>> alike;
  for (const auto& node : status.nodes())
    alike[node.state()][remarks_on(node, status)].push_back(node.name());
  if (!alike.empty()) screen.line("");
  constexpr std::pair<v1::NodeState, Tone> kOrder[] = {{v1::NODE_STATE_FAULTY, Tone::kBad},
                                                       {v1::NODE_STATE_SUSPECT, Tone::kWarning},
                                                       {v1::NODE_STATE_OFFLINE, Tone::kWarning},
                                                       {v1::NODE_STATE_UNKNOWN, Tone::kWarning},
                                                       {v1::NODE_STATE_HEALTHY, Tone::kGood}};
  for (const auto& [state, tone] : kOrder) {
    const Span word{fmt::format("{:9}", enum_name(state)), tone};
    const auto print = [&](const std::vector<std::string>& names, const std::string& remarks) {
      constexpr size_t kListWidth = 100;
      screen.spans({word,
                    {brief_hostlist(names, kListWidth)},
                    {remarks.empty() ? "" : "  (" + remarks + ")"}});
    };
    std::vector<std::string> rest;
    for (size_t shown = 0; const auto& [remarks, names] : alike[state]) {
      if (shown++ < kMostLinesPerState || status.nodes_size() <= kFewNodes) {
        print(names, remarks);
      } else {
        rest.insert(rest.end(), names.begin(), names.end());
      }
    }
    if (!rest.empty()) print(rest, "name them for their notes");
  }
}

void print_ratios(Screen& screen, const v1::StatusReply& status, bool even_if_plain) {
  std::vector<RailCells> cells;
  bool stands_out = false;
  for (const v1::NodeStatus& node : status.nodes()) {
    auto& by_rail = cells.emplace_back(RailCells{node.name()}).by_rail;
    for (const v1::LastReading& reading : node.readings()) {
      if (!reading.has_ratio() && reading.bus_bandwidth() > 0) continue;
      const double ratio =
          reading.has_ratio() && reading.ratio() > 0 ? reading.ratio() : HeatMap::kFailed;
      by_rail[reading.has_rail() ? static_cast<int>(reading.rail()) : -1] = ratio;
      stands_out |= cell_text(ratio).tone != Tone::kGood;
    }
  }
  if (!stands_out && !even_if_plain) return;
  print_heat_map(screen, rail_map("Latest bus bandwidth against what is expected", cells, "GPUs"));
}

std::string describe_slowest(const v1::NodeStatus& node, bool across) {
  const v1::LastReading* slowest = nullptr;
  for (const v1::LastReading& reading : node.readings()) {
    if (reading.has_rail() == across &&
        (slowest == nullptr || reading.bus_bandwidth() < slowest->bus_bandwidth())) {
      slowest = &reading;
    }
  }
  if (slowest == nullptr) return "";
  return fmt::format(
      "; {} {}", across ? fmt::format("slowest rail ({})", slowest->rail()) : "own GPUs",
      slowest->bus_bandwidth() > 0 ? format_bandwidth(slowest->bus_bandwidth()) : "failed");
}

void print_busy_readings(Screen& screen, const v1::StatusReply& status) {
  std::vector<const v1::NodeStatus*> busy;
  for (const v1::NodeStatus& node : status.nodes()) {
    if (node.busy()) busy.push_back(&node);
  }
  std::ranges::sort(busy, {}, [](const v1::NodeStatus* node) {
    return std::tuple(node->state() == v1::NODE_STATE_HEALTHY, node->measured_at(),
                      std::string_view(node->name()));
  });
  std::vector<std::string> lines;
  lines.reserve(busy.size());
  for (const v1::NodeStatus* node : busy) {
    lines.push_back(
        node->measured_at() == 0
            ? node->name() + ": never measured"
            : fmt::format(
                  "{}: measured {} ago{}{}", node->name(),
                  format_duration(std::max(1.0, std::round(status.time() - node->measured_at()))),
                  describe_slowest(*node, true), describe_slowest(*node, false)));
  }
  screen.list("Busy, and so not probed. Their last readings:", lines, kMostReadingLines);
}

}  // namespace

void print_status(Screen& screen, const v1::StatusReply& status, bool with_readings) {
  print_headline(screen, status);
  for (const auto& problem : status.trouble()) screen.line("Trouble in Weft: {}", problem);
  print_findings(screen, status);
  print_nodes(screen, status);
  print_ratios(screen, status, with_readings);
  if (with_readings) print_busy_readings(screen, status);
}

void print_finding(Screen& screen, const v1::FindingRecord& record, double now) {
  const v1::Finding& finding = record.finding();
  screen.line("");
  screen.spans({{fmt::format("[{}] ", finding.id()), Tone::kBad}, {finding.summary()}});
  screen.line("    since {} ({} ago){}{}", format_time(finding.since()),
              format_duration(std::max(1.0, now - finding.since())),
              finding.intermittent() ? ", intermittent" : "",
              finding.recurrences() > 0 ? ", and keeps coming back: seen " +
                                              counted(finding.recurrences(), "time") + " before"
                                        : "");
  if (record.closed_at() > 0) screen.line("    cleared {}", format_time(record.closed_at()));
  for (const v1::Cause& cause : record.causes()) {
    screen.line("    cause: {}", cause.text());
    screen.line("     next: {}", cause.next_step());
  }
}

std::string describe_ranks(const v1::Evidence& probe) {
  std::vector<std::string> nodes;
  std::vector<std::uint32_t> indices;
  for (const v1::Rank& rank : probe.ranks()) {
    nodes.push_back(rank.node());
    indices.push_back(rank.index());
  }
  if (nodes.empty()) return "";
  return probe.scope() == v1::SCOPE_NODE
             ? fmt::format("{} GPUs {}", nodes.front(), absl::StrJoin(indices, ","))
             : fmt::format("{} on rail {}", absl::StrJoin(nodes, " + "), indices.front());
}

std::string describe_reading(const v1::Evidence& probe) {
  if (probe.bus_bandwidth() == 0) return probe.detail().empty() ? "failed" : probe.detail();
  std::string text = format_bandwidth(probe.bus_bandwidth());
  if (probe.expected_bandwidth() > 0) {
    text += fmt::format(", {:.0f}% of expected",
                        100 * probe.bus_bandwidth() / probe.expected_bandwidth());
  }
  return probe.detail().empty() ? text : text + "; " + probe.detail();
}

}  // namespace weft::client
