#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <map>

#include "client/verdict.h"
#include "client/views.h"
#include "common/enum_name.h"
#include "common/text.h"
#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

// Every line passes here, because names and details come from nodes.
template <typename... Values>
void line(fmt::format_string<Values...> format, Values&&... values) {
  fmt::print("{}\n", printable(fmt::format(format, std::forward<Values>(values)...)));
}

std::string counted(size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void print_headline(const v1::StatusReply& status) {
  std::map<v1::NodeState, size_t> counts;
  for (const auto& node : status.nodes()) ++counts[node.state()];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [state, count] : counts) {
    parts.push_back(fmt::format("{} {}", count, enum_name(state)));
  }
  line("{}: {}; {}", absl::AsciiStrToUpper(verdict_of(status).word),
       status.findings().empty() ? "no findings" : counted(status.findings_size(), "finding"),
       parts.empty() ? "no agent has connected yet"
                     : counted(status.nodes_size(), "node") + ", " + absl::StrJoin(parts, ", "));
}

void print_finding(const v1::FindingRecord& record, double now) {
  const v1::Finding& finding = record.finding();
  line("");
  line("[{}] {}", finding.id(), finding.summary());
  line("    since {} ({} ago){}{}", format_time(finding.since()),
       format_duration(std::max(1.0, now - finding.since())),
       finding.intermittent() ? ", intermittent" : "",
       finding.recurrences() > 0
           ? ", and keeps coming back: seen " + counted(finding.recurrences(), "time") + " before"
           : "");
  for (const v1::Cause& cause : record.causes()) {
    line("    cause: {}", cause.text());
    line("     next: {}", cause.next_step());
  }
}

// Nodes of which the same can be said share a line, so that a large fleet fits on a screen.
void print_nodes(const v1::StatusReply& status) {
  std::map<std::pair<v1::NodeState, std::string>, std::vector<std::string>> alike;
  for (const auto& node : status.nodes()) {
    std::vector<std::string> remarks;
    if (node.paused()) remarks.emplace_back("paused");
    if (node.busy()) remarks.emplace_back("busy");
    // Each job has its own name, so these notes are given only for a few nodes.
    constexpr int kFewNodes = 32;
    if (node.state() != v1::NODE_STATE_HEALTHY || status.nodes_size() <= kFewNodes) {
      remarks.insert(remarks.end(), node.notes().begin(), node.notes().end());
    }
    if (node.busy() && node.measured_at() > 0) {
      const double hours = (status.time() - node.measured_at()) / 3600;
      remarks.emplace_back(hours < 1    ? "measured in the last hour"
                           : hours < 24 ? "measured in the last day"
                                        : "measured over a day ago");
    }
    alike[{node.state(), absl::StrJoin(remarks, "; ")}].push_back(node.name());
  }
  if (!alike.empty()) line("");
  for (const auto& [key, names] : alike) {
    line("{:8} {}{}", enum_name(key.first), fold_hostlist(names),
         key.second.empty() ? "" : "  (" + key.second + ")");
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

class TextView final : public View {
 public:
  void status(const v1::StatusReply& status) override {
    print_headline(status);
    for (const auto& problem : status.trouble()) line("Trouble in Weft: {}", problem);
    for (const auto& record : status.findings()) print_finding(record, status.time());
    print_nodes(status);
  }

  void explain(const v1::StatusReply& status) override {
    line("{}", counted(status.findings_size(), "open finding"));
    for (const auto& record : status.findings()) {
      print_finding(record, status.time());
      for (const v1::Evidence& probe : record.finding().evidence()) {
        line("    {}  {:4}  {:28}  {}", format_time(probe.time()),
             probe.symptom() == v1::SYMPTOM_UNSPECIFIED ? "good" : "BAD", describe_ranks(probe),
             describe_reading(probe));
      }
    }
  }

  void baseline(const v1::BaselineReply& baseline) override {
    if (baseline.expectations().empty()) return line("No expectations yet: nothing was measured.");
    std::map<std::string, std::vector<v1::Expectation>> by_hardware;
    for (const auto& shape : baseline.expectations())
      by_hardware[shape.hardware()].push_back(shape);
    for (const auto& [hardware, shapes] : by_hardware) {
      line("{}", hardware);
      for (const v1::Expectation& shape : shapes) {
        line("  {:7}  {:46}  {}", enum_name(shape.scope()), shape.shape(),
             shape.bus_bandwidth() == 0
                 ? "no baseline yet"
                 : fmt::format("{} ±{:.1f}%, from {}{}", format_bandwidth(shape.bus_bandwidth()),
                               100 * shape.noise(), counted(shape.probes(), "probe"),
                               shape.settled() ? "" : ", still learning"));
      }
    }
  }

  void topology(const v1::TopologyReply& topology) override {
    if (topology.switches().empty()) return line("No switches are known.");
    const auto listed = [](const char* what, const auto& names) {
      return names.empty()
                 ? ""
                 : fmt::format("  {} {}", what, fold_hostlist({names.begin(), names.end()}));
    };
    for (const auto& entry : topology.switches()) {
      line("{} {}{}{}", entry.is_block() ? "block" : "switch", entry.name(),
           listed("nodes", entry.nodes()), listed("switches", entry.switches()));
    }
  }

  void nodes(const std::string& what, const v1::NodesReply& nodes) override {
    line("{}: {}", what, nodes.nodes().empty() ? "no node is known yet" : nodes.nodes());
  }
};

}  // namespace

std::unique_ptr<View> make_text_view() { return std::make_unique<TextView>(); }

}  // namespace weft::client
