#include "daemon/diagnosis/ledger.h"

#include "daemon/diagnosis/evidence.h"
#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

constexpr int kRoundsToClear = 3;
constexpr double kOddsToClear = 10;
constexpr double kTrialsRemembered = 200;
constexpr std::size_t kPairsKept = 8;
constexpr std::size_t kClearedKept = 2'048;
constexpr double kSameOnset = 600;  // seconds

bool is_one_device(const Part& part) { return part.in_one_node() && part.index != kAll; }

// A run of good readings must be unlikely for the fault's own duty.
double readings_to_clear(const Fault& fault) {
  if (!fault.intermittent) return kRoundsToClear;
  const double duty = std::max(0.3, (fault.hits + 1) / (fault.trials + 3));
  return kOddsToClear / -std::log1p(-duty);
}

bool are_one_finding(const Fault& a, const Fault& b) {
  if (a.is_between_nodes() || b.is_between_nodes())
    return a.is_between_nodes() == b.is_between_nodes() &&
           symptom_of(a.level) == symptom_of(b.level);
  const auto reported = [](const Fault& fault) {
    const bool whole_node = fault.tied && fault.part.inside();
    return whole_node ? Part{Kind::kNic, fault.part.where} : as_reported(fault.part);
  };
  return reported(a) == reported(b) && (a.tied && !a.part.inside()) == (b.tied && !b.part.inside());
}

void add_nodes(Fault& fault, const Record& record) {
  if (fault.part.where == kAll && !fault.tied) return;  // it is everyone
  fault.nodes.insert(fault.nodes.end(), record.group.nodes.begin(), record.group.nodes.end());
}

}  // namespace

bool Ledger::explains(const Fault& fault, const Record& record) const {
  const auto headroom = headroom_of(fault.part, record, fleet_);
  if (!headroom) return false;
  if (is_one_device(fault.part) && !fault.tied) return true;
  const double margin = is_measured(fault.level) ? tolerance(fault.level, record.noise) : 0;
  if (fault.intermittent)
    return std::abs(record.level - predicted(fault.level, *headroom)) <= margin;
  if (fault.part.kind != Kind::kCapacity) return record.level >= fault.level - margin;
  const double prediction = predicted(fault.level, *headroom);
  return prediction < -record.noise &&
         record.level >= (record.loaded ? kLowestMeasured : prediction - margin);
}

const Fault* Ledger::explainer(const Record& record, const Fault* except) const {
  if (faults_.empty()) return nullptr;
  for (const Part& part : parts_of(record, fleet_)) {
    const auto found = faults_.find(part);
    if (found == faults_.end() || &found->second == except) continue;
    const Fault& fault = found->second;
    if (!fault.tied && explains(fault, record)) return &fault;
  }
  return nullptr;
}

void Ledger::weigh(Fault& fault, int round) {
  std::vector<double> levels;
  int hits = 0;
  int good = 0;
  const Record* example = nullptr;
  history_.visit(fault.part, round, [&](const Record& record, double headroom) {
    const double prediction = predicted(fault.level, headroom);
    // A ring need not show what pairs of its GPUs do.
    const bool may_hide = fault.part.kind == Kind::kGpu && record.group.is_ring() &&
                          !record.is_low() &&
                          fleet_.node(record.group.nodes[0]).info.gpus.size() > 2;
    if (may_hide || (headroom > 0.03 && prediction > -5 * record.noise)) return true;
    if (record.level > std::max(prediction / 2, -0.05 - record.noise)) {
      ++good;
    } else if (explains(fault, record) && explainer(record, &fault) == nullptr) {
      levels.push_back(is_measured(record.level) ? record.level - headroom : record.level);
      hits += std::abs(record.level - prediction) <= tolerance(fault.level, record.noise);
      example = &record;
      if (fault.is_between_nodes()) add_nodes(fault, record);
    }
    return true;
  });
  const int bad = static_cast<int>(levels.size());
  if (bad + good == 0) return;

  const bool persists = fault.intermittent ? bad * 8 > good : bad > good;
  fault.trials += bad + good;
  fault.hits += bad;
  const double kept = std::min(1.0, kTrialsRemembered / fault.trials);
  fault.trials *= kept;
  fault.hits *= kept;
  if (!persists) {
    ++fault.good_rounds;
    fault.good_readings += good;
    return;
  }
  // A low reading at another level may be a stray on a repaired part.
  fault.intermittent |= hits > 0 && fault.good_rounds > 0 && !fault.tied;
  fault.good_rounds = hits > 0 ? 0 : std::max(0, fault.good_rounds - 1);
  fault.good_readings = std::min(fault.good_readings, fault.good_rounds);
  sort_unique(fault.nodes);
  add_evidence(fault.evidence, *example, fleet_);

  if (fault.recent_levels.empty()) fault.recent_levels.assign(3, fault.level);
  fault.recent_levels.erase(fault.recent_levels.begin());
  fault.recent_levels.push_back(median(levels));
  const bool wrong_data = fault.level == kWrongData || std::ranges::min(levels) == kWrongData;
  fault.level = wrong_data ? kWrongData : median(fault.recent_levels);
}

// Agents state their switches as they connect, so a switch is gone only once its nodes are back.
bool Ledger::has_lost_its_switch(const Fault& fault, int round) const {
  if (!fleet_.members(fault.part).empty()) return false;
  return std::ranges::all_of(fault.nodes, [&](int node) {
    return !history_.visit({Kind::kNic, node}, round, [](Record&, double) { return false; });
  });
}

void Ledger::update(int round) {
  std::vector<Part> gone;
  for (auto& [part, fault] : faults_) {
    weigh(fault, round);
    const bool cleared =
        fault.good_rounds >= kRoundsToClear && fault.good_readings >= readings_to_clear(fault);
    if (cleared || has_lost_its_switch(fault, round)) gone.push_back(part);
  }
  for (const Part& part : gone) {
    if (faults_.at(part).tied) settle(faults_.at(part));
    close(part);
  }
  for (Record* record : history_.open_records()) {
    const Fault* fault = explainer(*record, nullptr);
    // A part that is mostly well again must not hide what remains.
    if (fault == nullptr || fault->good_rounds > 0) continue;
    record->settled = true;
    record->blamed = fault->part;
  }
}

// For good: released readings of a repaired part would accuse its healthy neighbours.
void Ledger::settle(const Fault& fault) {
  for (Record* record : history_.open_records()) {
    if (!explains(fault, *record)) continue;
    record->settled = true;
    record->blamed = fault.part;
  }
}

void Ledger::close(Part part) {
  faults_.erase(part);
  Cleared& cleared = cleared_[as_reported(part)];
  cleared = {cleared.times + 1, ++closings_};
  if (cleared_.size() <= kClearedKept) return;
  cleared_.erase(
      std::ranges::min_element(cleared_, {}, [](const auto& entry) { return entry.second.order; }));
}

Fault& Ledger::open(const Fit& fit, double since, bool tied) {
  Fault fault{.part = fit.part, .level = fit.level, .since = since, .tied = tied};
  fault.intermittent = fit.intermittent ||
                       (tied && (fit.level == kWrongData || (fit.level == kFailed && is_split())));
  fault.hits = static_cast<double>(fit.hits.size());
  fault.trials = static_cast<double>(fit.hits.size() + fit.misses.size());
  fault.evidence = evidence_for(fit, history_, fleet_);
  for (const Fit::Hit& hit : fit.hits) add_nodes(fault, *hit.record);
  sort_unique(fault.nodes);
  if (const auto found = cleared_.find(as_reported(fit.part)); found != cleared_.end())
    fault.recurrences = found->second.times;

  const auto twin = std::ranges::find_if(
      faults_, [&](const auto& entry) { return are_one_finding(fault, entry.second); });
  fault.id = twin == faults_.end() ? ++last_id_ : twin->second.id;
  if (twin != faults_.end()) fault.since = std::min(since, twin->second.since);
  return faults_[fit.part] = std::move(fault);
}

// Whether the new part accounts for all that an older fault stood for.
bool Ledger::replaces(const Fit& fit, double since, const Fault& old) const {
  const Part& part = fit.part;
  if (old.tied) {
    if (old.is_between_nodes() && old.level != kWrongData) return false;
    return std::ranges::any_of(fit.hits,
                               [&](const Fit::Hit& hit) { return explains(old, *hit.record); });
  }
  if (old.part == part || part.inside() != old.part.inside() || !part.on_rail(old.part.index) ||
      std::abs(old.level - fit.level) > tolerance(fit.level, fit.latest().noise))
    return false;
  if (part.kind == old.part.kind && part.where == old.part.where) return part.kind != Kind::kPair;
  const auto inside_it = [&](int node) { return fleet_.is_member(part, node); };
  const std::vector<int> members = fleet_.members(old.part);
  if (old.part.kind == Kind::kPair)
    return part.kind != Kind::kPair && std::ranges::any_of(members, inside_it);
  return (!part.is_uplink() || old.part.is_uplink()) && std::abs(old.since - since) < kSameOnset &&
         std::ranges::all_of(members, inside_it);
}

// Where two sets of nodes fail when mixed, the bad pairs are too many to retest.
void Ledger::limit_pairs(Fault& newest) {
  std::vector<const Fault*> others;
  for (const auto& [part, fault] : faults_)
    if (fault.id == newest.id && &fault != &newest) others.push_back(&fault);
  if (others.size() < kPairsKept) return;
  const Fault& dropped = *std::ranges::max(others, {}, &Fault::good_rounds);
  newest.nodes.insert(newest.nodes.end(), dropped.nodes.begin(), dropped.nodes.end());
  sort_unique(newest.nodes);
  faults_.erase(Part(dropped.part));
}

void Ledger::drop_replaced(const Fit& fit, double since, bool only_tied) {
  std::erase_if(faults_, [&](const auto& entry) {
    const auto& [part, old] = entry;
    return part != fit.part && (old.tied || !only_tied) && replaces(fit, since, old);
  });
}

void Ledger::name(const Fit& fit, double since) {
  Fault& fault = open(fit, since, false);
  drop_replaced(fit, since, false);
  for (const Fit::Hit& hit : fit.hits) hit.record->settled = true;
  settle(fault);
  limit_pairs(fault);
}

bool Ledger::is_split() const {
  int signs = 0;
  for (const auto& [part, fault] : faults_)
    if (fault.level == kFailed && fault.is_between_nodes())
      signs += part.kind == Kind::kPair || part.in_one_node() ? 1 : 2;
  return signs >= 2;
}

bool Ledger::is_spoken_for(const Fit& fit) const {
  return std::ranges::any_of(faults_, [&](const auto& entry) {
    return entry.second.tied && explains(entry.second, fit.latest());
  });
}

void Ledger::tie(const Fit& fit, double since) {
  const auto same = faults_.find(fit.part);
  if (is_spoken_for(fit) || (same != faults_.end() && !same->second.tied)) return;
  Fault& fault = open(fit, since, true);
  drop_replaced(fit, since, true);
  limit_pairs(fault);
}

std::vector<Question> Ledger::questions() const {
  std::vector<Question> questions;
  for (const auto& [part, fault] : faults_) {
    const bool nearly_clear =
        fault.good_rounds > 0 && (part.index == kAll || (fault.tied && fault.level != kWrongData) ||
                                  readings_to_clear(fault) <= 8);
    questions.push_back(
        {part, nearly_clear ? Question::Pace::kAtOnce : Question::Pace::kWhenDue, !fault.tied});
  }
  return questions;
}

}  // namespace weft::diagnosis
