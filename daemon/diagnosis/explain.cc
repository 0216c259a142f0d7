#include "daemon/diagnosis/explain.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <queue>

#include "daemon/diagnosis/likelihood.h"
#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

constexpr double kRivalMargin = 4;  // log odds
constexpr double kClaimed = 3;      // likewise
constexpr std::size_t kFlood = 2'000;

bool is_unclaimed(const Record* record) { return !record->is_stray && record->credit <= kClaimed; }

std::size_t count_unclaimed(const std::vector<Record*>& lows) {
  return std::ranges::count_if(lows, is_unclaimed);
}

bool has_a_flooded_round(const std::vector<Record*>& lows) {
  absl::flat_hash_map<int, std::size_t> by_round;
  return std::ranges::any_of(lows, [&](const Record* record) {
    return is_unclaimed(record) && ++by_round[record->round] > kFlood;
  });
}

class Explainer {
 public:
  Explainer(const History& history, const Fleet& fleet) : history_(history), fleet_(fleet) {}

  std::vector<Explanation> run(std::vector<Record*> lows) {
    for (Record* record : lows) {
      record->credit = 0;
      if (record->blamed) record->is_stray = false;
      record->blamed.reset();
    }
    // A fault of a whole large fleet makes every part a candidate. Trying the widest first saves
    // fitting them all.
    if (count_unclaimed(lows) > kFlood) {
      widest_only_ = true;
      choose(lows);
      std::erase_if(lows, [](const Record* record) { return record->credit > kClaimed; });
    }
    widest_only_ = false;
    choose(lows);
    for (Explanation& explanation : chosen_) drop_lost_hits(explanation.fit);
    std::erase_if(chosen_, [](const Explanation& chosen) { return chosen.fit.hits.empty(); });
    return std::move(chosen_);
  }

 private:
  std::optional<Fit> fit(const Part& part) const {
    const auto found = candidates_.find(part);
    if (found == candidates_.end()) return {};
    const std::vector<Record*>& lows = found->second;
    if (widest_only_ && count_unclaimed(lows) < kFlood / 2) return {};
    // A glance would miss a flood that the latest round masked, and see only that round's strays.
    const bool is_worth = (widest_only_ && has_a_flooded_round(lows)) ||
                          is_worth_fitting(part, lows, history_, fleet_);
    return is_worth ? fit_part(part, lows, history_, fleet_) : std::nullopt;
  }

  // Scores only fall as others are chosen, so one that still leads after a refit is the best.
  void choose(const std::vector<Record*>& lows) {
    candidates_.clear();
    first_scores_.clear();
    // Strays that nothing explained before can add to a case, but cannot make one.
    for (Record* record : lows)
      if (!record->is_stray)
        for (const Part& part : parts_of(*record, fleet_))
          if (!widest_only_ || part.where == kAll) candidates_[part];
    for (Record* record : lows)
      for (const Part& part : parts_of(*record, fleet_))
        if (const auto found = candidates_.find(part); found != candidates_.end())
          found->second.push_back(record);
    std::priority_queue<std::pair<double, Part>> queue;
    for (const auto& [part, records] : candidates_)
      if (const auto fitted = fit(part)) queue.emplace(first_scores_[part] = fitted->score, part);
    while (!queue.empty()) {
      const Part part = queue.top().second;
      queue.pop();
      auto fitted = fit(part);
      if (!fitted || (widest_only_ && (fitted->intermittent || fitted->hits.size() < kFlood / 2)))
        continue;
      if (!queue.empty() && fitted->score < queue.top().first) {
        queue.emplace(fitted->score, part);
      } else if (!is_outdone(*fitted)) {
        take(*std::move(fitted));
      }
    }
  }

  // A fleet-wide fault that spares some probes beats each of two bad uplinks, but not both
  // together.
  bool is_outdone(const Fit& wide) const {
    if (wide.part.where != kAll || wide.misses.empty() || widest_only_) return false;
    std::vector<Fit> steady;
    for (const auto& [part, score] : first_scores_) {
      if (score <= 0 || part.where == kAll || !part.is_uplink()) continue;
      if (auto fitted = fit(part); fitted && !fitted->intermittent)
        steady.push_back(*std::move(fitted));
    }
    sort_by(steady, [](const Fit& fit) { return std::pair(-fit.score, fit.part); });
    absl::flat_hash_set<const Record*> left;
    for (const Fit::Hit& hit : wide.hits) left.insert(hit.record);
    double total = 0;
    for (const Fit& narrow : steady) {
      double score = narrow.score;
      for (const auto& [record, odds] : narrow.hits) score -= left.contains(record) ? 0 : odds;
      if (score <= 0) continue;
      total += score;
      for (const Fit::Hit& hit : narrow.hits) left.erase(hit.record);
    }
    return total > std::max(wide.score, 0.0);
  }

  void take(Fit leader) {
    std::vector<Part> rivals;
    const auto clearest = std::ranges::max(leader.hits, {}, [](const Fit::Hit& hit) {
      return std::pair(hit.odds > 4, hit.record->round);
    });
    for (const Part& part : parts_of(*clearest.record, fleet_)) {
      if (as_reported(part) == as_reported(leader.part) && !part.inside()) continue;
      const auto first = first_scores_.find(part);
      if (first == first_scores_.end() || first->second <= leader.score - kRivalMargin) continue;
      const auto rival = part == leader.part ? std::nullopt : fit(part);
      if (rival && rival->score > leader.score - kRivalMargin) rivals.push_back(part);
    }
    for (const auto& [record, odds] : leader.hits) {
      record->credit = static_cast<float>(odds);
      record->blamed = leader.part;
    }
    if (!leader.intermittent && !leader.part.in_one_node()) claim_earlier(leader);
    chosen_.push_back({std::move(leader), std::move(rivals)});
  }

  // Under a slow decline, the older and milder readings must not be left to accuse single nodes.
  void claim_earlier(const Fit& fit) {
    for (Record* record : candidates_.at(fit.part)) {
      if (record->round >= fit.onset().round) break;
      if (record->blamed || record->level < fit.level - 3 * record->noise || fit.level < kMild)
        continue;
      record->credit = static_cast<float>(log_odds(*record, record->level));
      record->blamed = fit.part;
    }
  }

  // A part must still be needed once the others have had their say.
  static void drop_lost_hits(Fit& fit) {
    std::erase_if(fit.hits, [&](const Fit::Hit& hit) {
      if (hit.record->blamed == fit.part) return false;
      fit.score -= hit.odds;
      return true;
    });
  }

  const History& history_;
  const Fleet& fleet_;
  absl::flat_hash_map<Part, std::vector<Record*>> candidates_;
  absl::flat_hash_map<Part, double> first_scores_;  // before any part was chosen
  std::vector<Explanation> chosen_;
  bool widest_only_ = false;
};

}  // namespace

std::vector<Explanation> explain(History& history, const Fleet& fleet) {
  return Explainer(history, fleet).run(history.open_records());
}

}  // namespace weft::diagnosis
