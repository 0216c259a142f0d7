#include "daemon/diagnosis/doubts.h"

#include <set>
#include <span>

#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

constexpr double kScoreToName = 4;
// Among millions of probes two strays in a row are routine; three that agree are not.
constexpr int kRoundsToName = 3;
constexpr int kRoundsToTie = 5;
constexpr double kWorthRetesting = -0.05;
constexpr double kLongestSpell = 175;  // seconds
// A stray at another level earns less.
constexpr double kOddsOfAClearHit = 3;
constexpr int kLooksBesideJobs = 5;
constexpr double kOddsBesideJobs = 13;

int rounds_of(const Fit& fit, bool unshared_only = false) {
  int rounds = 0;
  int last = -1;
  for (const Fit::Hit& hit : fit.hits)
    if (!unshared_only || !hit.record->shared)
      rounds += std::exchange(last, hit.record->round) != hit.record->round;
  return rounds;
}

bool is_mild(const Fit& fit) {
  std::vector<float> levels;
  levels.reserve(fit.hits.size());
  for (const Fit::Hit& hit : fit.hits) levels.push_back(hit.record->level);
  return median(std::move(levels)) > kMild;
}

bool is_negligible(const Fit& fit) {
  return fit.level > (rounds_of(fit) > kRoundsToName ? kWorthReporting : kWorthRetesting);
}

bool is_network_failure(const Fit& fit) {
  return fit.level == kFailed && !fit.part.inside() && fit.part.kind != Kind::kPair;
}

bool is_unplaced(const Part& part, const Fleet& fleet) {
  return part.in_one_node() && fleet.node(part.where).leaf() == kAll;
}

bool same_probe(const Group& a, const Group& b) {
  return a.rail == b.rail && a.gpus == b.gpus && std::ranges::is_permutation(a.nodes, b.nodes);
}

// Until the very same probe has gone well and then badly, the outcome may depend on who meets
// whom, and no part need be at fault. Behind an uplink that no topology tells of, it does depend
// on that, until a stray comes by. To blame an unplaced node or the whole fleet, the probe must
// therefore have gone badly before as well.
bool comes_and_goes(const Fit& fit, const Fleet& fleet) {
  constexpr std::size_t kHitsSearched = 64;
  const auto hits = std::span(fit.hits).first(std::min(kHitsSearched, fit.hits.size()));
  const bool once_will_do =
      fit.part.inside() || (fit.part.where != kAll && !is_unplaced(fit.part, fleet));
  return std::ranges::any_of(fit.misses, [&](const Record* miss) {
    bool before = once_will_do;
    bool after = false;
    for (const auto& [record, odds] : hits)
      if (odds >= kOddsOfAClearHit && record->loaded == miss->loaded &&
          same_probe(record->group, miss->group))
        (record->round > miss->round ? after : before) = true;
    return before && after;
  });
}

// In turn: probes that went well, again; probes that went badly, again; fresh ones. Once the fault
// is known to come and go, only fresh ones can tell it from its partner's.
std::vector<Group> repeats_for(const Fit& fit, const Fleet& fleet) {
  std::vector<Group> repeats;
  if (!fit.intermittent || fit.part.inside() || comes_and_goes(fit, fleet)) return repeats;
  const bool just_hit = fit.misses.empty() || fit.misses.front()->round < fit.latest().round;
  const std::size_t turn = fit.hits.size() + fit.misses.size();
  const std::size_t most = fit.part.in_one_node() && fit.part.index != kAll ? 1 : 3;
  if (most > 1 || just_hit || turn % 3 != 0)
    for (std::size_t i = 0; i < std::min(most, fit.misses.size()); ++i)
      repeats.push_back(fit.misses[i]->group);
  if (most > 1 || turn % 2 == 0) repeats.push_back(fit.latest().group);
  return repeats;
}

}  // namespace

Doubts::Streak Doubts::extended(const Part& part, const Fit& fit) const {
  Streak streak{fit.onset().time, fit.onset().clock};
  const auto found = streaks_.find(part);
  if (found != streaks_.end() && fit.onset().round <= found->second.last_round)
    streak = found->second;
  for (std::size_t i = fit.hits.size(); i > 0; --i) {
    const Record& record = *fit.hits[i - 1].record;
    if (record.round <= streak.last_round) continue;
    streak.last_round = record.round;
    ++streak.rounds;
    if (streak.looks > 0 && record.clock < streak.last_look + kSpacing) continue;
    streak.last_look = record.clock;
    ++streak.looks;
  }
  // Traffic lets up now and then, and a steady fault does not.
  const bool let_up = !fit.misses.empty() && fit.misses.front()->clock > streak.last_let_up;
  if (let_up && fit.part.kind != Kind::kCapacity) {
    streak.last_let_up = fit.misses.front()->clock;
    streak.looks = 0;
  }
  return streak;
}

// How many others have read slightly low of late, if that is more than strays would.
int Doubts::signs_of_a_spell(const Fit& fit) const {
  std::set<std::optional<Part>> culprits;
  int unblamed = 0;
  int lows = 0;
  int first_round = fit.onset().round;
  for (const Record* record : mild_lows_) {
    if (record->blamed == fit.part || record->clock < fit.onset().clock - kSpacing) continue;
    ++lows;
    first_round = std::min(first_round, record->round);
    const bool is_alone = !record->blamed || !record->blamed->in_one_node();
    unblamed += is_alone;
    if (!is_alone && culprits.size() < 2) culprits.insert(record->blamed);
  }
  if (lows * 50 < history_.probes_since(first_round)) return 0;
  return unblamed + static_cast<int>(culprits.size());
}

// Whether the case can do without a round more than the fewest.
bool Doubts::is_plain(const Fit& fit) const {
  if (fit.intermittent || (is_mild(fit) && signs_of_a_spell(fit) > 0)) return false;
  if (fit.hits.size() > kRoundsToName) return true;
  const auto level_of = [&](const Fit::Hit& hit) {
    const Record& record = *hit.record;
    if (!is_measured(record.level)) return 0.0;
    return record.level - headroom_of(fit.part, record, fleet_).value_or(0);
  };
  const auto [low, high] = std::ranges::minmax(fit.hits, {}, level_of);
  return level_of(high) - level_of(low) <= 4 * fit.onset().noise;
}

bool Doubts::needs_time(const Fit& fit, const Streak& streak) const {
  if (rounds_of(fit, true) < 2 && fit.level != kWrongData) {
    const double odds = streak.looks * -std::log(noise_.stray_rate_beside_jobs(fit.latest()));
    if (streak.looks < kLooksBesideJobs || odds < kOddsBesideJobs) return true;
  }
  if (fit.latest().clock - streak.since_clock >= kLongestSpell || !is_mild(fit)) return false;
  return !fit.part.in_one_node() || fit.latest().noise > 0.022 || signs_of_a_spell(fit) >= 2;
}

bool Doubts::is_ambiguous(const Explanation& explanation) const {
  const Fit& fit = explanation.fit;
  const auto differs = [&](const Part& rival) {
    return as_reported(rival) != as_reported(fit.part);
  };
  if (std::ranges::any_of(explanation.rivals, differs)) return true;
  if (fit.intermittent && fit.part.kind != Kind::kCapacity && !comes_and_goes(fit, fleet_))
    return true;
  // Where many pairs fail, a node of the smaller set looks just like a dead one.
  if (is_network_failure(fit) && !fit.intermittent && ledger_.is_split()) return true;
  // A ring is at fault by itself only while its pairs are well.
  return fit.part.kind == Kind::kRing &&
         !history_.visit({Kind::kGpu, fit.part.where}, fit.onset().round,
                         [](const Record& record, double) {
                           return record.group.is_ring() || !record.is_open();
                         });
}

// Whether probes without this node read the same on its rail.
bool Doubts::has_company(const Fit& fit) const {
  const Record& latest = fit.latest();
  const auto is_alike = [&](double level) {
    return std::abs(level - fit.level) <= tolerance(fit.level, latest.noise);
  };
  int alike = 0;
  for (const Record* record : history_.open_records())
    alike += record->group.rail == latest.group.rail && !record->is_stray &&
             !record->group.has(fit.part.where) && is_alike(record->level);
  return alike >= 2 || std::ranges::any_of(ledger_.faults(), [&](const auto& entry) {
           return entry.second.is_between_nodes() && is_alike(entry.second.level);
         });
}

// If the fleet is split in two, whoever failed with this node's partners is on its side. With no
// topology, so is one of its neighbours by name.
std::vector<int> Doubts::likely_allies(const Fit& fit) const {
  std::vector<int> allies;
  if (fleet_.node(fit.part.where).leaf() == kAll) allies = fleet_.neighbours(fit.part.where);
  for (const Fit::Hit& hit : fit.hits) {
    for (const int partner : hit.record->group.nodes) {
      if (partner == fit.part.where || is_measured(fit.level)) continue;
      for (const auto& record : history_.log(partner, hit.record->group.rail)) {
        const auto& nodes = record->group.nodes;
        if (record->level == fit.level && nodes.size() == 2 && !record->settled)
          allies.push_back(nodes[nodes[0] == partner ? 1 : 0]);
      }
    }
  }
  return allies;
}

// Nodes that fail alike with everyone they have met may still work with each other: a second set
// of nodes, or those behind an uplink that no topology tells of.
std::vector<Group> Doubts::untried_fellows(const Fit& fit) const {
  if (std::ranges::count(lasting_nics_, &fit) == 0) return {};
  const int node = fit.part.where;
  if (is_measured(fit.level) && fleet_.node(node).leaf() != kAll) return {};
  std::vector<Group> fellows;
  const auto has_met = [&](int other) {
    return !history_.visit(fit.part, fit.onset().round, [&](const Record& record, double) {
      return !record.group.has(other) || record.group.nodes.size() > 2;
    });
  };
  const int rail = fit.latest().group.rail;
  for (const int other : likely_allies(fit))
    if (other != node && !has_met(other)) fellows.push_back({{node, other}, rail});
  if (!fellows.empty()) return fellows;
  for (const Fit* other : lasting_nics_) {
    const int fellow = other->part.where;
    if (fellow == node || other->part.index != fit.part.index ||
        fleet_.node(fellow).key != fleet_.node(node).key ||
        std::abs(other->level - fit.level) > tolerance(fit.level, fit.latest().noise))
      continue;
    if (has_met(fellow)) return {};
    if (fellows.size() < 4) fellows.push_back({{node, fellow}, rail});
  }
  return fellows;
}

void Doubts::ask(const Explanation& explanation, Question::Pace pace, std::vector<Group> repeats) {
  const Fit& fit = explanation.fit;
  questions_.push_back({.part = fit.part,
                        .pace = pace,
                        .repeats = std::move(repeats),
                        .wants_control = fit.level > kMild && !fit.part.inside()});
  for (const Part& rival : explanation.rivals)
    if (rival.kind != Kind::kPair) questions_.push_back({rival, pace, false, fit.part});

  if (ledger_.is_spoken_for(fit)) {
    for (const Fit::Hit& hit : fit.hits) hit.record->tied = true;
    return;
  }
  for (const Part& rival : explanation.rivals)
    if (rival.in_one_node()) suspects_.insert(rival.where);
  if (fit.part.kind == Kind::kPair) return;
  for (const Fit::Hit& hit : fit.hits)
    for (const int node : hit.record->group.nodes)
      if (hit.record->round == fit.latest().round && fleet_.is_member(fit.part, node))
        suspects_.insert(node);
}

void Doubts::decide(const Explanation& explanation, const Streak& streak) {
  const Fit& fit = explanation.fit;
  const bool is_current = fit.misses.empty() || fit.misses.front()->round <= fit.latest().round;
  const int rounds = rounds_of(fit);
  const bool is_real = fit.score >= kScoreToName && is_current && fit.level <= kWorthReporting &&
                       (rounds > kRoundsToName || (rounds == kRoundsToName && is_plain(fit)));
  const bool waits = needs_time(fit, streak);
  const bool ambiguous = is_ambiguous(explanation);
  std::vector<Group> repeats;
  if (rounds < kRoundsToTie || (is_unplaced(fit.part, fleet_) && has_company(fit)))
    repeats = untried_fellows(fit);
  const bool awaits_fellows =
      is_network_failure(fit) && has_fresh_failure_ && rounds < kRoundsToTie;
  if (is_real && !waits && !ambiguous && repeats.empty() && !awaits_fellows) {
    ledger_.name(fit, streak.since);
    return;
  }
  const bool is_stuck = streak.rounds >= kRoundsToTie + (fit.intermittent ? 2 : 0);
  if ((is_real && !waits && is_stuck) || fit.level == kWrongData) ledger_.tie(fit, streak.since);

  Question::Pace pace = Question::Pace::kAtOnce;
  if (waits && (ambiguous ? is_stuck : is_real)) pace = Question::Pace::kSpaced;
  if (is_stuck && ledger_.is_spoken_for(fit)) pace = Question::Pace::kWhenDue;
  ask(explanation, pace, repeats.empty() ? repeats_for(fit, fleet_) : std::move(repeats));
}

void Doubts::update() {
  const std::vector<Explanation> explanations = explain(history_, fleet_);
  for (Record* record : history_.open_records()) {
    if (record->level > kMild && record->level < kWorthRetesting) mild_lows_.push_back(record);
    record->is_stray = !record->blamed;
    if (record->blamed || std::exchange(record->counted_as_stray, true)) continue;
    noise_.count_stray(*record);
  }
  for (const auto& [fit, rivals] : explanations)
    if (fit.part.kind == Kind::kNic && fit.part.where != kAll && !fit.intermittent &&
        rounds_of(fit) > 1)
      lasting_nics_.push_back(&fit);

  has_fresh_failure_ = std::ranges::any_of(explanations, [](const Explanation& explanation) {
    const Fit& fit = explanation.fit;
    return fit.level == kFailed && (fit.intermittent || rounds_of(fit) == 1);
  });

  questions_.clear();
  suspects_.clear();
  std::map<Part, Streak> streaks;
  for (const Explanation& explanation : explanations) {
    const Fit& fit = explanation.fit;
    if (is_negligible(fit) || fit.latest().settled) continue;
    const Streak streak = streaks[fit.part] = extended(fit.part, fit);
    for (const Part& rival : explanation.rivals) streaks.emplace(rival, streak);
    decide(explanation, streak);
  }
  streaks_ = std::move(streaks);
  lasting_nics_.clear();
  mild_lows_.clear();
}

}  // namespace weft::diagnosis
