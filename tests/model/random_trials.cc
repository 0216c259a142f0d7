#include "tests/model/random_trials.h"

#include <algorithm>

#include "tests/model/cluster.h"

namespace weft::diagnosis::model {
namespace {

class Trial {
 public:
  explicit Trial(unsigned seed) : seed_(seed), random_(seed), cluster_(draw_design(), 0, seed) {}

  void run(Outcome& outcome) {
    for (int round = 12 + pick({0, 1}); round > 0; --round) step();
    note(outcome.wrong, {cluster_.ever_found.begin(), cluster_.ever_found.end()});
    cluster_.ever_found.clear();
    cluster_.fabric.defects = draw_defects();
    std::map<std::string, int> last_unnamed;
    for (int round = 0; round <= kFaultRounds; ++round) {
      if (round > 0) step();
      for (const Defect& defect : cluster_.fabric.defects)
        if (std::ranges::count(cluster_.findings(), defect.label()) == 0)
          last_unnamed[defect.label()] = round;
    }
    cluster_.fabric.defects.clear();
    for (int round = 0; round < 8; ++round) step();
    for (const auto& [label, round] : last_unnamed) {
      ++outcome.faults;
      cluster_.ever_found.erase(label);
      if (round < kFaultRounds) outcome.rounds.push_back(round + 1);
      if (round == kFaultRounds) note(outcome.missed, {label});
    }
    cluster_.ever_found.erase("path");  // accuses no part
    note(outcome.wrong, {cluster_.ever_found.begin(), cluster_.ever_found.end()});
    note(outcome.uncleared, cluster_.findings());
  }

 private:
  static constexpr int kFaultRounds = 10;

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return std::data(choices)[random_() % choices.size()];
  }

  void step() {
    cluster_.time += 60;
    cluster_.step();
  }

  void note(std::vector<std::string>& list, const std::vector<std::string>& labels) const {
    for (const std::string& label : labels)
      list.push_back("seed " + std::to_string(seed_) + ": " + label);
  }

  Design draw_design() {
    const int per_leaf = pick({4, 8, 16, 32});
    return {per_leaf * pick({4, 5, 6}),
            per_leaf,
            pick({2, 4}),
            pick({4, 8}),
            pick({1.0, 1.0, 2.0, 4.0}),
            pick({0.001, 0.005, 0.01, 0.015}),
            pick({0.0, 0.01, 0.03}),
            pick({true, false})};
  }

  // Under different leaves, so that none hides another.
  std::vector<Defect> draw_defects() {
    const Design& design = cluster_.fabric.design;
    const auto below = [&](int limit) { return static_cast<int>(random_() % limit); };
    if (below(8) == 0) {
      const int rail = pick({-1, 1});
      return {{rail < 0 ? v1::PART_FLEET : v1::PART_RAIL, -1, rail, pick({0.1, 0.2, 0.5})}};
    }
    std::vector<Defect> defects;
    for (int leaf = below(3); leaf >= 0; --leaf) {
      const int node = leaf * design.per_leaf + below(design.per_leaf);
      const int rail = below(design.rails);
      const double loss = pick({0.09, 0.2, 0.35, 0.5, 0.9, 1.0});
      defects.push_back(pick<Defect>({{v1::PART_NIC, node, rail, loss},
                                      {v1::PART_NIC, node, rail, loss},
                                      {v1::PART_GPU, node, below(design.gpus), loss},
                                      {v1::PART_NODE, node, -1, loss},
                                      {v1::PART_SWITCH, leaf, rail, loss},
                                      {v1::PART_UPLINK, leaf, rail, loss},
                                      {v1::PART_UPLINK, leaf, rail, pick({0.3, 0.5}), true}}));
    }
    return defects;
  }

  unsigned seed_;
  std::mt19937 random_;
  Cluster cluster_;
};

}  // namespace

Outcome run_trials(unsigned first_seed, unsigned count) {
  Outcome outcome;
  for (unsigned seed = first_seed; seed < first_seed + count; ++seed) Trial(seed).run(outcome);
  std::ranges::sort(outcome.rounds);
  return outcome;
}

}  // namespace weft::diagnosis::model
