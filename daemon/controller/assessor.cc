#include "daemon/controller/assessor.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace weft::controller {
namespace {

constexpr const char* kDiagnosisKey = "diagnosis";
constexpr const char* kProfilesKey = "healthy-nodes";
// A node that reads lower may be at the start of a fault that is not yet named.
constexpr double kPlainlyHealthy = 0.95;

// Ranks that waited this much for a CPU may have measured their hosts, not the fabric.
constexpr double kStarvedRatio = 0.4;

using Kind = diagnosis::Reading::Kind;

diagnosis::NodeInfo describe_node(const Node& node) {
  diagnosis::NodeInfo info{.name = node.name,
                           .hardware = node.inventory().hardware(),
                           .pairing_key = node.inventory().pairing_key(),
                           .gpus = node.usable_gpus()};
  const auto& versions = node.inventory().versions();
  info.software = fmt::format("{} {}", fmt::join(node.inventory().settings(), " "),
                              std::map<std::string, std::string>(versions.begin(), versions.end()));
  for (const v1::Rail& rail : node.inventory().rails()) {
    if (!rail.unusable().empty()) continue;
    info.rails.push_back({static_cast<int>(rail.index()), rail.name(), rail.line_rate()});
  }
  return info;
}

diagnosis::Reading reading_of(const GroupResult& result) {
  switch (result.outcome) {
    case v1::OUTCOME_OK:
      return {.kind = Kind::kMeasured,
              .bus_bandwidth = result.reports.front().bus_bandwidth(),
              .starved = std::ranges::any_of(result.reports, [](const v1::Report& report) {
                return report.starved_ratio() > kStarvedRatio;
              })};
    case v1::OUTCOME_HUNG:
    case v1::OUTCOME_FAILED:
      return {Kind::kFailed, 0, result.detail};
    case v1::OUTCOME_WRONG_DATA:
      return {Kind::kWrongData, 0, result.detail};
    default:
      return {Kind::kNoEvidence, 0, result.detail};
  }
}

void remember_reading(Node& node, const Group& group, const v1::Report& report, double bandwidth,
                      double now) {
  auto& readings = *node.last.mutable_readings();
  const auto known = std::ranges::find_if(readings, [&](const v1::LastReading& reading) {
    return group.rail ? reading.has_rail() && std::cmp_equal(reading.rail(), *group.rail)
                      : !reading.has_rail();
  });
  v1::LastReading& reading = known != readings.end() ? *known : *readings.Add();
  if (group.rail) reading.set_rail(*group.rail);
  reading.set_time(now);
  reading.set_bus_bandwidth(bandwidth);
  reading.set_latency_seconds(bandwidth > 0 ? report.latency_seconds() : 0);
}

}  // namespace

bool is_evidence(const GroupResult& result) {
  const diagnosis::Reading reading = reading_of(result);
  return reading.kind != Kind::kNoEvidence && !reading.starved;
}

Assessor::Assessor(Fleet& fleet, Store& store, Board& board)
    : fleet_(fleet),
      store_(store),
      board_(board),
      diagnoser_(store.load<v1::DiagnosisState>(kDiagnosisKey)),
      causes_(store.load<v1::HealthyNodes>(kProfilesKey)),
      ledger_(store) {
  for (const auto& [name, node] : fleet_.nodes()) note_node(node);
  note_topology();
  refresh();
}

void Assessor::note_node(const Node& node) {
  diagnoser_.set_node(describe_node(node));
  causes_.set_inventory(node.name, node.inventory());
  nodes_changed_ = true;
}

void Assessor::forget(const std::string& node) {
  diagnoser_.set_node({.name = node});
  causes_.forget(node);
  profiles_changed_ = true;
  unsaved_readings_.erase(node);
  nodes_changed_ = true;
}

void Assessor::refresh() {
  if (std::exchange(topology_changed_, false)) {
    const Topology topology = fleet_.topology();
    diagnoser_.set_topology(topology);
    causes_.set_leaves(leaves_of(topology));
    nodes_changed_ = true;
  }
  fleet_.save();
  const bool changed = std::exchange(nodes_changed_, false);
  if (changed) update_findings();
  if (ledger_.has_changes()) save();
  if (changed) post();
}

std::vector<Group> Assessor::plan(const diagnosis::Occasion& occasion) {
  std::vector<Group> groups;
  std::set<const Node*> controlled;
  for (const diagnosis::Probe& probe : diagnoser_.plan(occasion)) {
    std::vector<Node*> nodes;
    std::vector<int> indices;
    for (const diagnosis::Rank& rank : probe.ranks) {
      nodes.push_back(&fleet_.nodes().at(rank.node));
      indices.push_back(rank.index);
    }
    if (probe.scope == v1::SCOPE_NETWORK) {
      groups.push_back(Group::on_rail(nodes, indices.front()));
      continue;
    }
    Node* node = nodes.front();
    const bool in_doubt = diagnoser_.health(node->name).verdict > diagnosis::Verdict::kHealthy;
    groups.push_back({.members = {{node, std::move(indices)}},
                      .controls = in_doubt && controlled.insert(node).second});
  }
  return groups;
}

void Assessor::observe(const std::vector<Group>& groups, const std::vector<GroupResult>& results) {
  const double now = unix_now();
  std::vector<diagnosis::Reading> readings;
  std::set<std::string> measured;
  for (const Group& group : groups) {
    for (const auto& member : group.members) member.node->trouble.clear();
  }
  for (size_t index = 0; index < groups.size(); ++index) {
    const Group& group = groups[index];
    const GroupResult& result = results[index];
    const diagnosis::Reading& reading = readings.emplace_back(reading_of(result));
    for (size_t rank = 0; rank < group.members.size(); ++rank) {
      Node& node = *group.members[rank].node;
      if (reading.starved) node.trouble = "its workers were starved of CPU time";
      if (reading.kind == Kind::kNoEvidence) {
        if (result.outcome != v1::OUTCOME_GAVE_WAY) node.trouble = reading.detail;
      } else if (group.rail || group.members[rank].gpus.size() == node.usable_gpus().size()) {
        remember_reading(node, group, result.reports[rank], reading.bus_bandwidth, now);
        measured.insert(node.name);
      }
    }
  }
  diagnoser_.observe(now, readings);
  note_facts(groups, results);
  update_findings();
  note_healthy(measured, now);
  unsaved_readings_.merge(measured);
  save();
  post();
}

void Assessor::note_facts(const std::vector<Group>& groups,
                          const std::vector<GroupResult>& results) {
  // One worker runs all the probes within a node, and its facts come with the first.
  std::set<const Node*> noted_within;
  for (size_t index = 0; index < groups.size(); ++index) {
    const Group& group = groups[index];
    for (size_t rank = 0; rank < group.members.size(); ++rank) {
      const Node* node = group.members[rank].node;
      if (!group.rail && !noted_within.insert(node).second) continue;
      if (!is_evidence(results[index])) continue;
      causes_.set_facts(node->name, group.rail ? v1::SCOPE_NETWORK : v1::SCOPE_NODE, group.rail,
                        results[index].reports[rank].facts());
    }
  }
}

void Assessor::note_healthy(const std::set<std::string>& measured, double now) {
  for (const auto& name : measured) {
    const diagnosis::NodeHealth health = diagnoser_.health(name);
    const auto is_good = [](const diagnosis::Ratio& ratio) {
      return ratio.value > kPlainlyHealthy;
    };
    if (health.verdict == diagnosis::Verdict::kHealthy &&
        std::ranges::all_of(health.ratios, is_good)) {
      profiles_changed_ |= causes_.mark_healthy(name, now);
    }
  }
}

void Assessor::accept_baseline() {
  // Proves that the store can be written before anything is changed.
  store_.transact([this] { store_.save(kDiagnosisKey, diagnoser_.save()); });
  diagnoser_.accept_baseline();
  causes_.accept_down_ports();
  profiles_changed_ = true;
  update_findings();
  post();
  if (!save()) throw std::runtime_error(store_.problem());
}

void Assessor::update_findings() {
  std::vector<v1::FindingRecord> present;
  for (const auto& source : {causes_.defects(), diagnoser_.findings()}) {
    for (const v1::Finding& finding : source) {
      v1::FindingRecord& record = present.emplace_back();
      *record.mutable_finding() = finding;
      const std::vector<v1::Cause> causes = causes_.explain(finding);
      record.mutable_causes()->Add(causes.begin(), causes.end());
    }
  }
  ledger_.update(std::move(present), unix_now());
}

void Assessor::post() {
  std::vector<v1::FindingRecord> findings;
  for (const auto& [place, record] : ledger_.open()) findings.push_back(record);
  board_.post(fleet_, std::move(findings), [this](const Node& node) {
    return Standing(node, diagnoser_.health(node.name), causes_.signs(node.name), started_at_);
  });
}

bool Assessor::save() {
  const bool saved = store_.try_transact([this] {
    store_.save(kDiagnosisKey, diagnoser_.save());
    if (profiles_changed_) store_.save(kProfilesKey, causes_.save());
    ledger_.write_changes();
    for (const auto& name : unsaved_readings_) {
      store_.save_readings(name, fleet_.nodes().at(name).last);
    }
  });
  if (saved) {
    ledger_.saved();
    profiles_changed_ = false;
    unsaved_readings_.clear();
  }
  return saved;
}

}  // namespace weft::controller
