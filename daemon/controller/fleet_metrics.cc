#include "daemon/controller/fleet_metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "common/enum_name.h"
#include "common/text.h"

namespace weft::controller {
namespace {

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

void collect_inventories(Scrape& scrape, const Fleet& fleet) {
  scrape.family("weft_node_info", "Nodes with the same hardware should perform alike.");
  for (const auto& [name, node] : fleet.nodes()) {
    scrape.add({{"node", name}, {"hardware", printable(node.inventory().hardware())}}, 1);
  }
  scrape.family("weft_node_version_info", "The software and the NIC firmware of each node.");
  for (const auto& entry : fleet.nodes()) {
    const auto add = [&](const std::string& component, const std::string& text) {
      if (text.empty()) return;
      scrape.add({{"node", entry.first}, {"component", component}, {"version", printable(text)}},
                 1);
    };
    const v1::Inventory& inventory = entry.second.inventory();
    for (const char* component : {"driver", "NCCL", "kernel"}) {
      const auto found = inventory.versions().find(component);
      if (found != inventory.versions().end()) add(component, found->second);
    }
    std::set<std::string> firmware;
    for (const v1::Rail& rail : inventory.rails()) firmware.insert(rail.firmware());
    firmware.erase("");
    add("firmware", fmt::to_string(fmt::join(firmware, ", ")));
    add("Weft", entry.second.hello.version());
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

std::string accused_uuid(const Fleet& fleet, const v1::Finding& finding) {
  const auto node = fleet.nodes().find(finding.node());
  if (!finding.has_gpu() || node == fleet.nodes().end()) return "";
  const auto& gpus = node->second.inventory().gpus();
  const auto gpu = std::ranges::find(gpus, finding.gpu(), &v1::Gpu::index);
  return gpu != gpus.end() ? printable(gpu->uuid()) : "";
}

void collect_findings(Scrape& scrape, const v1::StatusReply& status, const Fleet& fleet) {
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
                  {"UUID", accused_uuid(fleet, finding)},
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

void collect_expiry(Scrape& scrape, const Core& core) {
  scrape.family("weft_credentials_expiry_timestamp_seconds",
                "When the controller's credentials expire, and the first of its agents'.");
  if (core.gatekeeper.expires_at() == 0) return;
  scrape.add({{"role", "controller"}}, core.gatekeeper.expires_at());
  std::optional<double> first;
  for (const auto& [name, node] : core.fleet.nodes()) {
    const double expiry = node.identity.expires_at;
    if (node.online()) first = std::min(first.value_or(expiry), expiry);
  }
  if (first) scrape.add({{"role", "agent"}}, *first);
}

void collect_rounds(Scrape& scrape, const v1::StatusReply& status, const Rounds& rounds) {
  const auto single = [&](const char* name, const char* help, double value) {
    scrape.family(name, help);
    scrape.add({}, value);
  };
  const Rounds::Totals& totals = rounds.totals();
  single("weft_interval_seconds", "The time between routine rounds.", rounds.interval().count());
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

void collect_fleet(Scrape& scrape, Core& core) {
  v1::StatusReply status;
  core.status(nullptr, false, status);
  collect_nodes(scrape, status);
  core.loop.call([&] {
    collect_expiry(scrape, core);
    collect_inventories(scrape, core.fleet);
    collect_findings(scrape, status, core.fleet);
    collect_coverage(scrape, status, core.rounds.interval());
    collect_rounds(scrape, status, core.rounds);
  });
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
