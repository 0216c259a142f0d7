#include "daemon/controller/fleet_metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "common/enum_name.h"
#include "common/text.h"

namespace weft::controller {
namespace {

using Entries = std::vector<Board::Entry>;

std::string index_label(bool present, std::uint32_t index) {
  return present ? std::to_string(index) : "";
}

void collect_nodes(Scrape& scrape, const v1::StatusReply& status) {
  std::array<std::string, v1::NodeState_ARRAYSIZE> states;
  for (size_t state = 0; state < states.size(); ++state) {
    states.at(state) = enum_name(static_cast<v1::NodeState>(state));
  }
  scrape.family("weft_node_state", "1 for the node's present state, and 0 for the others.");
  for (const auto& node : status.nodes()) {
    for (const std::string& state : states) {
      scrape.add({{"node", node.name()}, {"state", state}},
                 state == states.at(node.state()) ? 1 : 0);
    }
  }
  const auto per_node = [&](const char* name, const char* help, auto value) {
    scrape.family(name, help);
    for (const auto& node : status.nodes()) {
      scrape.add({{"node", node.name()}}, static_cast<double>((node.*value)()));
    }
  };
  per_node("weft_node_busy", "1 while a job holds the node.", &v1::NodeStatus::busy);
  per_node("weft_node_paused", "1 while the node is paused.", &v1::NodeStatus::paused);
  per_node("weft_node_last_measured_timestamp_seconds",
           "When a routine probe last gave evidence about the node; 0 for never.",
           &v1::NodeStatus::measured_at);

  scrape.family("weft_expectation_ratio",
                "The latest reading over its expectation, with a bad partner's share taken out.");
  for (const auto& node : status.nodes()) {
    for (const auto& reading : node.readings()) {
      if (node.paused() || !reading.has_ratio()) continue;
      scrape.add({{"node", node.name()},
                  {"scope", reading.has_rail() ? "network" : "node"},
                  {"rail", index_label(reading.has_rail(), reading.rail())}},
                 reading.ratio());
    }
  }
}

void collect_inventories(Scrape& scrape, const Entries& nodes) {
  scrape.family("weft_node_info", "Nodes with the same hardware should perform alike.");
  for (const auto& [presence, standing] : nodes) {
    scrape.add({{"node", presence->name}, {"hardware", printable(standing->hardware)}}, 1);
  }
  scrape.family("weft_node_version_info", "The software and the NIC firmware of each node.");
  for (const Board::Entry& node : nodes) {
    const auto add = [&](const char* component, const std::string& text) {
      if (text.empty()) return;
      scrape.add(
          {{"node", node.presence->name}, {"component", component}, {"version", printable(text)}},
          1);
    };
    for (const auto& [component, text] : node.standing->versions) add(component, text);
    add("Weft", node.presence->weft_version);
  }
}

// Those that may raise an alert: a pause takes a node's away, and a pause of the fleet all.
std::vector<const v1::FindingRecord*> watched_findings(const v1::StatusReply& status) {
  std::unordered_set<std::string_view> paused;
  for (const auto& node : status.nodes()) {
    if (node.paused()) paused.insert(node.name());
  }
  std::vector<const v1::FindingRecord*> watched;
  if (std::cmp_equal(paused.size(), status.nodes_size())) return watched;
  for (const auto& record : status.findings()) {
    if (!paused.contains(record.finding().node())) watched.push_back(&record);
  }
  return watched;
}

std::string accused_uuid(const Entries& nodes, const v1::Finding& finding) {
  if (!finding.has_gpu()) return "";
  const auto name_of = [](const Board::Entry& node) -> const auto& { return node.presence->name; };
  const auto node = std::ranges::lower_bound(nodes, finding.node(), natural_less, name_of);
  if (node == nodes.end() || name_of(*node) != finding.node()) return "";
  const auto gpu = node->standing->gpu_uuids.find(finding.gpu());
  return gpu != node->standing->gpu_uuids.end() ? printable(gpu->second) : "";
}

void collect_findings(Scrape& scrape, const v1::StatusReply& status, const Entries& nodes) {
  const auto records = watched_findings(status);
  const auto add = [&](const v1::Finding& finding, double value) {
    scrape.add({{"part", enum_name(finding.part())},
                {"node", finding.node()},
                {"gpu", index_label(finding.has_gpu(), finding.gpu())},
                {"rail", index_label(finding.has_rail(), finding.rail())},
                {"switch", finding.switch_name()}},
               value);
  };
  scrape.family("weft_finding_loss_ratio",
                "The share of bandwidth that an open finding costs. Paused nodes are left out.");
  for (const auto* record : records) add(record->finding(), record->finding().loss());

  scrape.family("weft_finding_info", "What each of those findings says, and its likeliest cause.");
  for (const auto* record : records) {
    const v1::Finding& finding = record->finding();
    const v1::Cause cause = record->causes().empty() ? v1::Cause() : record->causes(0);
    add(finding, 1);
    scrape.label({{"id", std::to_string(finding.id())},
                  {"symptom", enum_name(finding.symptom())},
                  {"UUID", accused_uuid(nodes, finding)},
                  {"summary", printable(finding.summary())},
                  {"cause", printable(cause.text())},
                  {"next_step", printable(cause.next_step())}});
  }
}

void collect_coverage(Scrape& scrape, const v1::StatusReply& status, Seconds interval) {
  double watched = 0;
  double fresh = 0;
  for (const auto& node : status.nodes()) {
    if (node.paused()) continue;
    ++watched;
    if (status.time() - node.measured_at() <= freshness_limit(interval).count()) ++fresh;
  }
  scrape.family("weft_coverage_ratio",
                "The share of unpaused nodes with a reading from about the last two intervals.");
  scrape.add({}, watched > 0 ? fresh / watched : 0);
}

void collect_expiry(Scrape& scrape, double own_expiry, const Entries& nodes) {
  scrape.family("weft_credentials_expiry_timestamp_seconds",
                "When the controller's credentials expire, and the first of its agents'.");
  if (own_expiry == 0) return;
  scrape.add({{"role", "controller"}}, own_expiry);
  std::optional<double> first;
  for (const auto& [presence, standing] : nodes) {
    const double expiry = presence->credentials_expire_at;
    if (presence->online) first = std::min(first.value_or(expiry), expiry);
  }
  if (first) scrape.add({{"role", "agent"}}, *first);
}

void collect_rounds(Scrape& scrape, const v1::StatusReply& status, const Rounds::Totals& totals,
                    Seconds interval) {
  const auto single = [&](const char* name, const char* help, double value) {
    scrape.family(name, help);
    scrape.add({}, value);
  };
  single("weft_interval_seconds", "The time between routine rounds.", interval.count());
  single("weft_rounds_total", "Rounds that have ended, follow-ups included.", totals.rounds);
  single("weft_round_duration_seconds", "How long the latest round took.", totals.last_seconds);
  single("weft_last_round_timestamp_seconds", "When the latest round ended; 0 for never.",
         totals.last_ended_at);
  single("weft_controller_problems", "Problems in the controller itself; weft status lists them.",
         status.trouble_size());
  scrape.family("weft_round_probes_total", "Probes in those rounds, by outcome.");
  for (int outcome = v1::OUTCOME_OK; outcome <= v1::Outcome_MAX; ++outcome) {
    scrape.add({{"outcome", enum_name(static_cast<v1::Outcome>(outcome))}},
               totals.probes.at(outcome));
  }
}

}  // namespace

void collect_fleet(Scrape& scrape, const Core& core) {
  // First, so that the status is never older than the rounds that are counted.
  const Rounds::Totals totals = core.rounds.totals();
  v1::StatusReply status;
  const Entries nodes = core.status(nullptr, false, status);
  collect_expiry(scrape, core.gatekeeper.expires_at(), nodes);
  collect_nodes(scrape, status);
  collect_inventories(scrape, nodes);
  collect_findings(scrape, status, nodes);
  collect_coverage(scrape, status, core.rounds.interval());
  collect_rounds(scrape, status, totals, core.rounds.interval());
}

std::string list_agents(const Fleet& fleet, const std::string& own_host) {
  auto groups = nlohmann::json::array();
  for (const auto& [name, node] : fleet.nodes()) {
    if (node.host.empty()) continue;
    const bool is_local = node.host.starts_with("127.") || node.host == "::1";
    const Address target{is_local ? own_host : node.host,
                         static_cast<int>(node.hello.metrics_port())};
    groups.push_back({{"targets", nlohmann::json::array({target.to_string()})},
                      {"labels", {{"__meta_weft_node", name}}}});
  }
  return groups.dump();
}

}  // namespace weft::controller
