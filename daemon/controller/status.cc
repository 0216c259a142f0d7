#include "daemon/controller/status.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "common/text.h"

namespace weft::controller {
namespace {

// Time for a round that holds a hang, on top of the intervals that a node may miss.
constexpr Seconds kRoundAllowance{30};
constexpr int kIntervalsUntilOverdue = 2;

// No data is not health. A node under a job cannot be probed, though, so it keeps its verdict.
bool is_overdue(const Node& node, double age, Seconds interval) {
  return node.idle() && !node.stored.paused() && Seconds(age) > freshness_limit(interval) &&
         steady_now() - node.free_since > kRoundAllowance;
}

void add_readings(v1::NodeStatus& status, const Node& node, const diagnosis::NodeHealth& health) {
  *status.mutable_readings() = node.last.readings();
  for (v1::LastReading& reading : *status.mutable_readings()) {
    status.set_measured_at(std::max(status.measured_at(), reading.time()));
    for (const diagnosis::Ratio& ratio : health.ratios) {
      const bool is_rail = ratio.scope == v1::SCOPE_NETWORK;
      if (is_rail == reading.has_rail() &&
          (!is_rail || std::cmp_equal(ratio.rail, reading.rail()))) {
        reading.set_ratio(ratio.value);
      }
    }
  }
}

void note_blind_spots(v1::NodeStatus& status, const Node& node) {
  const v1::Inventory& inventory = node.inventory();
  status.mutable_notes()->MergeFrom(inventory.notes());
  std::map<std::string, std::vector<std::uint32_t>> left_alone;
  for (const v1::Gpu& gpu : inventory.gpus()) {
    if (!gpu.unusable().empty()) left_alone[gpu.unusable()].push_back(gpu.index());
  }
  for (const auto& [reason, gpus] : left_alone) {
    status.add_notes(fmt::format("GPU {} left alone: {}", fmt::join(gpus, ","), reason));
  }
  const auto is_usable = [](const v1::Rail& rail) { return rail.unusable().empty(); };
  if (node.idle() && std::ranges::any_of(inventory.rails(), is_usable) &&
      std::ranges::none_of(status.readings(), &v1::LastReading::has_rail)) {
    status.add_notes("its network awaits a free partner with " + inventory.pairing_key());
  }
}

v1::NodeStatus node_status(const Node& node, const Assessor& assessor, bool is_accused,
                           Seconds interval, double now) {
  const diagnosis::NodeHealth health = assessor.diagnoser().health(node.name);
  v1::NodeStatus status;
  status.set_name(node.name);
  status.set_busy(node.busy());
  status.set_paused(node.stored.paused());
  add_readings(status, node, health);
  if (node.busy()) *status.mutable_notes() = node.occupancy.reasons();

  const std::vector<v1::Cause> signs = assessor.signs(node);
  for (const v1::Cause& sign : signs) status.add_notes(sign.text());
  note_blind_spots(status, node);

  // The diagnosis knows which readings were evidence, but only since the controller started.
  const bool has_verdict = health.verdict != diagnosis::Verdict::kUnmeasured;
  const bool was_healthy =
      !status.readings().empty() &&
      std::ranges::all_of(status.readings(), [&](const auto& reading) {
        return reading.bus_bandwidth() > 0 && reading.time() < assessor.started_at();
      });
  const double age = std::abs(now - (has_verdict ? health.measured_at : status.measured_at()));
  if (!node.online()) {
    status.set_state(v1::NODE_STATE_OFFLINE);
  } else if (is_accused) {
    status.set_state(v1::NODE_STATE_FAULTY);
  } else if (health.verdict == diagnosis::Verdict::kSuspect || !signs.empty()) {
    status.set_state(v1::NODE_STATE_SUSPECT);
  } else if (!(has_verdict || was_healthy) || is_overdue(node, age, interval)) {
    status.set_state(v1::NODE_STATE_UNKNOWN);
    status.add_notes(status.measured_at() == 0 ? "not measured yet"
                                               : "last measured " + format_duration(age) + " ago");
  } else {
    status.set_state(v1::NODE_STATE_HEALTHY);
  }
  if (!node.trouble.empty() && status.state() != v1::NODE_STATE_HEALTHY)
    status.add_notes("latest probe was no evidence: " + node.trouble);
  return status;
}

bool accuses_node(const v1::Finding& finding) {
  return finding.part() == v1::PART_NIC || finding.part() == v1::PART_GPU ||
         finding.part() == v1::PART_NODE;
}

}  // namespace

Seconds freshness_limit(Seconds interval) {
  return kIntervalsUntilOverdue * interval + kRoundAllowance;
}

v1::StatusReply status_of(const std::vector<Node*>& nodes, const Fleet& fleet,
                          const Assessor& assessor, Seconds interval, bool with_evidence) {
  v1::StatusReply reply;
  reply.set_time(unix_now());
  std::unordered_set<std::string_view> chosen;
  for (const Node* node : nodes) chosen.insert(node->name);
  const auto is_chosen = [&](const std::string& name) { return chosen.contains(name); };

  std::unordered_set<std::string_view> accused;
  for (const auto& [place, record] : assessor.ledger().open()) {
    const v1::Finding& finding = record.finding();
    if (accuses_node(finding)) accused.insert(finding.node());
    const bool touches = accuses_node(finding)
                             ? is_chosen(finding.node())
                             : nodes.size() == fleet.nodes().size() || finding.nodes().empty() ||
                                   std::ranges::any_of(finding.nodes(), is_chosen);
    if (!touches) continue;
    v1::Finding& shown = *(*reply.add_findings() = record).mutable_finding();
    if (!with_evidence) shown.clear_evidence();
  }
  for (const Node* node : nodes) {
    *reply.add_nodes() =
        node_status(*node, assessor, accused.contains(node->name), interval, reply.time());
  }
  return reply;
}

}  // namespace weft::controller
