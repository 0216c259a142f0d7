#include "daemon/diagnosis/diagnoser.h"

#include <stdexcept>

#include "daemon/diagnosis/doubts.h"
#include "daemon/diagnosis/evidence.h"
#include "daemon/diagnosis/planner.h"
#include "daemon/diagnosis/report.h"

namespace weft::diagnosis {

class Diagnoser::Engine {
 public:
  // Moves on with the wall clock, but never back.
  void advance(double time) {
    if (now.time != 0) now.clock += std::max(0.0, time - now.time);
    now.time = time;
  }

  // Whether the record tells of this node, and not of a partner's fault.
  bool speaks_for(const Record& record, int node) const {
    if (!record.is_low() || !record.blamed || record.tied) return true;
    return fleet.is_member(*record.blamed, node) || doubts.is_suspect(node);
  }

  void note_outcomes(const History::Log& records) {
    measured_at.resize(fleet.size());
    for (const auto& record : records)
      for (const int node : record->group.nodes)
        if (is_measured(record->level) || speaks_for(*record, node)) measured_at[node] = now.time;
    condemned.clear();
    for (const auto& [part, fault] : ledger.faults())
      if (condemns_node(fault)) condemned.insert(part.where);
  }

  std::optional<double> ratio(int node, int rail) const {
    const History::Log& log = history.log(node, rail);
    for (auto at = log.rbegin(); at != log.rend(); ++at) {
      // Of the pairs that ran together inside a node, the slowest speaks.
      double level = (*at)->level;
      for (auto same = at; same != log.rend() && (*same)->round == (*at)->round; ++same)
        level = std::min<double>(level, (*same)->level);
      const bool may_be_masked =
          (*at)->loaded && log.size() > 1 && !(*at)->is_low() && condemned.contains(node);
      if (!speaks_for(**at, node) || may_be_masked) continue;
      if (level < 0 || (*at)->expected == 0) return 1 - loss_of(level);
      return (*at)->bandwidth / (*at)->expected;
    }
    return {};
  }

  Fleet fleet;
  History history{fleet};
  Noise noise;
  Expectations expectations{fleet, noise};
  Ledger ledger{fleet, history};
  Doubts doubts{fleet, history, noise, ledger};
  Planner planner{fleet, history, expectations};

  Moment now;
  Round planned;
  std::unordered_set<int> changed;  // since the round was planned
  std::vector<std::optional<double>> measured_at;
  std::unordered_set<int> condemned;
};

Diagnoser::Diagnoser(const v1::DiagnosisState& saved) : engine_(std::make_unique<Engine>()) {
  engine_->noise.restore(saved);
  engine_->expectations.restore(saved, engine_->fleet);
  engine_->ledger.restore(saved, engine_->fleet);
  engine_->note_outcomes({});
}

Diagnoser::Diagnoser(Diagnoser&&) noexcept = default;
Diagnoser& Diagnoser::operator=(Diagnoser&&) noexcept = default;
Diagnoser::~Diagnoser() = default;

void Diagnoser::set_node(const NodeInfo& node) {
  Engine& engine = *engine_;
  const Fleet::Change change = engine.fleet.set_node(node);
  if (change == Fleet::Change::kNone) return;
  const int id = engine.fleet.node_id(node.name);
  engine.changed.insert(id);
  engine.planner.reconsider(id);
  if (change == Fleet::Change::kHardware) engine.history.forget(id);
}

void Diagnoser::set_topology(const Topology& topology) { engine_->fleet.set_topology(topology); }

std::vector<Probe> Diagnoser::plan(const Occasion& occasion) {
  Engine& engine = *engine_;
  engine.fleet.refresh();
  engine.advance(occasion.time);
  engine.changed.clear();
  std::vector<Question> questions = engine.doubts.questions();
  std::ranges::move(engine.ledger.questions(), std::back_inserter(questions));
  engine.planned = engine.planner.plan(occasion, engine.now.clock, questions);

  std::vector<Probe> probes;
  probes.reserve(engine.planned.probes.size());
  for (const PlannedProbe& probe : engine.planned.probes)
    probes.push_back({probe.group.inside() ? v1::SCOPE_NODE : v1::SCOPE_NETWORK,
                      ranks_of(probe.group, engine.fleet)});
  return probes;
}

void Diagnoser::observe(double time, const std::vector<Reading>& readings) {
  Engine& engine = *engine_;
  if (readings.size() != engine.planned.probes.size())
    throw std::invalid_argument("the readings do not match the probes of the latest plan");
  const Round round = std::exchange(engine.planned, {});
  if (readings.empty()) return;
  engine.fleet.refresh();
  engine.advance(time);
  ++engine.now.round;

  std::vector<Reading> usable = readings;
  const auto has_changed = [&](int node) { return engine.changed.contains(node); };
  for (std::size_t i = 0; i < usable.size(); ++i)
    if (std::ranges::any_of(round.probes[i].group.nodes, has_changed)) usable[i] = {};

  const auto [records, wanted_again] = engine.expectations.judge(round, usable, engine.now);
  engine.noise.learn(records, engine.history);
  engine.history.add(records);
  engine.ledger.update(engine.now.round);
  engine.doubts.update();
  engine.planner.routine().discharge(records);
  for (const int node : wanted_again) engine.planner.routine().calibrate(node);
  engine.note_outcomes(records);
}

std::vector<v1::Finding> Diagnoser::findings() const {
  engine_->fleet.refresh();
  return report(engine_->ledger, engine_->fleet);
}

NodeHealth Diagnoser::health(const std::string& node) const {
  const Engine& engine = *engine_;
  NodeHealth health;
  const int id = engine.fleet.node_names().find(node);
  if (id == kAll) return health;
  if (id < std::ssize(engine.measured_at) && engine.measured_at[id])
    health = {Verdict::kHealthy, *engine.measured_at[id]};
  if (engine.doubts.is_suspect(id)) health.verdict = Verdict::kSuspect;
  if (engine.condemned.contains(id)) health.verdict = Verdict::kFaulty;
  if (const auto ratio = engine.ratio(id, kAll))
    health.ratios.push_back({v1::SCOPE_NODE, 0, *ratio});
  for (const RailInfo& rail : engine.fleet.node(id).info.rails)
    if (const auto ratio = engine.ratio(id, rail.index))
      health.ratios.push_back({v1::SCOPE_NETWORK, rail.index, *ratio});
  return health;
}

std::vector<v1::Expectation> Diagnoser::expectations() const {
  engine_->fleet.refresh();
  return engine_->expectations.list();
}

void Diagnoser::accept_baseline() {
  Engine& engine = *engine_;
  engine.fleet.refresh();
  engine.expectations.relearn();
  for (const auto& [part, fault] : std::map(engine.ledger.faults())) {
    const bool is_lone_node =
        part.in_one_node() && engine.fleet.population(engine.fleet.node(part.where).hardware) < 2;
    const bool was_meant =
        is_measured(fault.level) && (!condemns_node(fault) || (part.index == kAll && is_lone_node));
    if (!was_meant && engine.fleet.exists(part)) continue;
    // What differs from its peers would be found again, however much is relearnt.
    if (was_meant && part.where != kAll && !part.in_one_node() && !fault.tied)
      engine.expectations.allow(part, fault.level);
    engine.ledger.close(part);
  }
  for (Record* record : engine.history.open_records()) record->settled = true;
  engine.doubts.update();
  engine.note_outcomes({});
  for (const int node : engine.fleet.members({})) {
    engine.planner.reconsider(node);
    engine.planner.routine().owe(node);
  }
}

v1::DiagnosisState Diagnoser::save() const {
  v1::DiagnosisState state;
  engine_->noise.save(state);
  engine_->expectations.save(state);
  engine_->ledger.save(state);
  return state;
}

}  // namespace weft::diagnosis
