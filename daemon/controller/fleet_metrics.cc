#include "daemon/controller/fleet_metrics.h"

#include <algorithm>
#include <array>

#include "common/enum_name.h"
#include "daemon/controller/status.h"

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

void collect_findings(Scrape& scrape, const v1::StatusReply& status) {
  std::unordered_set<std::string_view> paused;
  for (const auto& node : status.nodes()) {
    if (node.paused()) paused.insert(node.name());
  }
  scrape.family("weft_finding_loss_ratio",
                "The share of bandwidth that an open finding costs. Paused nodes are left out.");
  for (const auto& record : status.findings()) {
    const v1::Finding& finding = record.finding();
    if (paused.contains(finding.node()) || std::cmp_equal(paused.size(), status.nodes_size())) {
      continue;
    }
    scrape.add({{"part", enum_name(finding.part())},
                {"node", finding.node()},
                {"gpu", index_label(finding.has_gpu(), finding.gpu())},
                {"rail", index_label(finding.has_rail(), finding.rail())},
                {"switch", finding.switch_name()}},
               finding.loss());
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

}  // namespace

void collect_fleet(Scrape& scrape, Core& core) {
  const v1::StatusReply status = core.status(core.fleet.select(""), false);
  const Rounds& rounds = core.rounds;
  collect_expiry(scrape, core);
  collect_nodes(scrape, status);
  collect_findings(scrape, status);
  collect_coverage(scrape, status, rounds.interval());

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

}  // namespace weft::controller
