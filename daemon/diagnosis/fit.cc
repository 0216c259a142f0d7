#include "daemon/diagnosis/fit.h"

#include <numbers>
#include <span>

#include "daemon/diagnosis/likelihood.h"
#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

constexpr int kLevelsTried = 3;
constexpr std::size_t kManyLows = 100;
constexpr double kRuledOut = -6;  // log odds
constexpr double kCostOfIntermittence = 2;
// After this many good readings in a row, a fault that hit every other probe has gone.
constexpr int kLongestLull = 7;

struct Sighting {
  Record* record;
  double headroom;
};

using Sightings = std::vector<Sighting>;  // newest first

double implied_level(const Sighting& seen) {
  return is_measured(seen.record->level) ? seen.record->level - seen.headroom : seen.record->level;
}

// Behind a milder fault, readings at that fault's level are the good ones.
bool rules_out(const Record& record, double prediction) {
  if (!record.settled && record.credit < 4) return false;
  return record.level > prediction + 3 * record.noise + 0.02;
}

// A large part gathers its proof in a few rounds, and older ones would only cost time.
int first_round_to_weigh(const Part& part, const std::vector<Record*>& lows) {
  int rounds = 0;
  for (std::size_t i = lows.size() - 1; i > 0 && !part.in_one_node(); --i) {
    if (lows[i]->round == lows[i - 1]->round) continue;
    if (++rounds >= (lows.size() - i > kManyLows ? 4 : 12)) return lows[i]->round;
  }
  return lows.front()->round;
}

double refined(double level, const Sightings& sightings) {
  for (int pass = 0; pass < 2 && is_measured(level); ++pass) {
    double sum = 0;
    int count = 0;
    for (const Sighting& seen : sightings) {
      const bool shows = seen.record->is_low() ? !seen.record->settled : seen.headroom < 0.03;
      if (!shows || std::abs(implied_level(seen) - level) > 2.5 * seen.record->noise) continue;
      sum += implied_level(seen);
      ++count;
    }
    if (count > 0) level = sum / count;
  }
  return level;
}

std::vector<double> levels_to_try(const Sightings& sightings) {
  std::vector<double> levels;
  int rounds = 0;
  for (auto at = sightings.begin(); at != sightings.end() && rounds < kLevelsTried;) {
    const Record& first = *at->record;
    std::vector<double> implied;
    for (; at != sightings.end() && at->record->round == first.round; ++at)
      if (at->record->is_open()) implied.push_back(implied_level(*at));
    if (implied.empty()) continue;
    ++rounds;
    const double middle = median(implied);
    const double lowest = std::ranges::min(implied);
    for (const double guess : {middle, is_measured(lowest) ? middle : lowest}) {
      const auto near = [&](double level) { return std::abs(level - guess) < 2 * first.noise; };
      if (std::ranges::none_of(levels, near)) levels.push_back(refined(guess, sightings));
    }
  }
  return levels;
}

class Fitter {
 public:
  Fitter(const Part& part, const Sightings& sightings, const History& history, double prior)
      : part_(part), sightings_(sightings), history_(history), prior_(prior) {}

  void try_level(double level) {
    odds_.clear();
    for (const Sighting& seen : sightings_) {
      double odds = log_odds(*seen.record, predicted(level, seen.headroom));
      if (may_have_had_luck(*seen.record, predicted(level, seen.headroom)))
        odds = std::max(odds, -3.0);
      if (seen.record->settled) odds = 0;
      if (rules_out(*seen.record, predicted(level, seen.headroom))) odds = kRuledOut;
      odds_.push_back(odds);
    }
    try_duty(level, false);
    if (part_.kind != Kind::kPair && level < kMild) try_duty(level, true);
  }

  std::optional<Fit> best() && { return std::move(best_); }

 private:
  // Flows share a full uplink unevenly, so one may fare well, but only at the others' cost.
  bool may_have_had_luck(const Record& record, double prediction) const {
    const auto was_full = [&](const Hop& hop) {
      return (part_.where != kAll && part_.where != hop.where) ||
             hop.carried <= prediction + tolerance(prediction, record.noise);
    };
    return part_.kind == Kind::kCapacity && std::ranges::all_of(record.hops, was_full);
  }

  bool is_hit(std::size_t i, bool intermittent) const {
    const Record& record = *sightings_[i].record;
    // Jobs' bursts and spells of noise come and go too.
    if (intermittent && (record.shared || record.level > kMild)) return false;
    return record.is_open() && odds_[i] > record.credit + 1;
  }

  double gain_from(std::size_t i, bool intermittent) const {
    const Record& record = *sightings_[i].record;
    if (intermittent && odds_[i] > 0 && !is_hit(i, true)) return 0;
    double odds = odds_[i];
    if (intermittent)
      odds = (std::abs(odds) > 5 ? std::max(odds, 0.0) : std::log1p(std::exp(odds))) -
             std::numbers::ln2;
    return record.credit > 0 && odds_[i] != kRuledOut ? std::max(0.0, odds - record.credit) : odds;
  }

  // The onset is the round that leaves the best total.
  void try_duty(double level, bool intermittent) {
    const double cost = cost_of_level(level, sightings_.front().record->noise) +
                        (intermittent ? kCostOfIntermittence : 0);
    double total = -cost;
    double gain = best_ ? best_->gain : 0.5;
    std::size_t end = 0;
    bool round_has_hit = false;
    for (std::size_t i = 0; i < sightings_.size(); ++i) {
      total += gain_from(i, intermittent);
      round_has_hit |= is_hit(i, intermittent);
      const bool round_goes_on = i + 1 < sightings_.size() &&
                                 sightings_[i + 1].record->round == sightings_[i].record->round;
      if (round_goes_on) continue;
      if (std::exchange(round_has_hit, false) && total > gain) {
        gain = total;
        end = i + 1;
      }
    }
    if (end == 0) return;
    Fit fit{part_, level, intermittent, gain, gain + prior_};
    for (std::size_t i = 0; i < end; ++i) {
      Record* record = sightings_[i].record;
      if (is_hit(i, intermittent))
        fit.hits.push_back({record, gain_from(i, intermittent) + record->credit});
      if (!record->is_low() && odds_[i] < -2) fit.misses.push_back(record);
    }
    if (intermittent && !is_truly_intermittent(fit)) return;
    // Many hits can outweigh a few plain misses, but cannot make the fault a steady one.
    fit.intermittent |= level < kMild && part_.kind != Kind::kPair &&
                        part_.kind != Kind::kCapacity &&
                        fit.misses.size() * (part_.in_one_node() ? 64 : 12) > fit.hits.size();
    best_ = std::move(fit);
  }

  bool is_truly_intermittent(const Fit& fit) const {
    if (fit.level == kWrongData) return true;
    const auto lull = std::ranges::count_if(
        fit.misses, [&](const Record* miss) { return miss->round > fit.latest().round; });
    if (fit.hits.size() < 2 || lull >= kLongestLull) return false;
    if (part_.in_one_node() && part_.index != kAll) return true;
    // A wide part that hits some probes can mimic any few dead NICs. It takes hits on NICs that
    // have since read well to need one.
    return std::ranges::count_if(fit.hits, [&](const Fit::Hit& hit) {
             return hit.odds > 4 && history_.is_outlived(*hit.record);
           }) >= 2;
  }

  Part part_;
  const Sightings& sightings_;
  const History& history_;
  double prior_;
  std::vector<double> odds_;
  std::optional<Fit> best_;
};

}  // namespace

bool is_worth_fitting(const Part& part, const std::vector<Record*>& lows, const History& history,
                      const Fleet& fleet) {
  const Record& latest = *lows.back();
  if (latest.level == kWrongData) return true;
  std::vector<double> levels;
  for (Record* record : std::span(lows).last(std::min<std::size_t>(lows.size(), 32)))
    levels.push_back(implied_level({record, headroom_of(part, *record, fleet).value_or(0)}));
  const double level = median(std::move(levels));
  const auto recent = std::ranges::count(lows, latest.round, &Record::round);
  auto allowed = lows.size() == 1 ? 1 : 3 * recent + kLongestLull;
  return history.visit(part, latest.round, [&](const Record& record, double headroom) {
    const double prediction = predicted(level, headroom);
    const bool refutes =
        prediction < -0.035 && (record.level > -0.015 || rules_out(record, prediction));
    return !refutes || --allowed > 0;
  });
}

std::optional<Fit> fit_part(const Part& part, const std::vector<Record*>& lows,
                            const History& history, const Fleet& fleet) {
  Sightings sightings;
  history.visit(part, first_round_to_weigh(part, lows), [&](Record& record, double headroom) {
    sightings.push_back({&record, headroom});
    return true;
  });
  sort_by(sightings, [](const Sighting& seen) { return -seen.record->round; });
  Fitter fitter(part, sightings, history, prior_odds(part, fleet));
  for (const double level : levels_to_try(sightings)) fitter.try_level(level);
  return std::move(fitter).best();
}

}  // namespace weft::diagnosis
