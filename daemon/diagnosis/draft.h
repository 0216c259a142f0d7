#pragma once

#include <bitset>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include "daemon/diagnosis/history.h"
#include "daemon/diagnosis/question.h"
#include "daemon/diagnosis/round.h"

namespace weft::diagnosis {

using RailSet = std::bitset<kMaxDevices>;

// A round in the making: which NICs are taken, how many flows cross each uplink, and who would
// make a good partner.
class Draft {
 public:
  Draft(const Fleet& fleet, const History& history, std::vector<int> idle, Jobs jobs,
        const std::vector<Question>& questions, std::mt19937& random);

  const std::vector<int>& idle() const { return idle_; }  // by name
  const Jobs& jobs() const { return round_.jobs; }
  std::mt19937& random() { return random_; }

  bool is_idle(int node) const { return position_[node] != kAll; }
  // With kAll for the rail, the node's GPUs.
  bool is_free(int node, int rail) const;
  bool is_doubted(int node, int rail) const { return doubted_[node][rail]; }
  bool is_faulty(int node, int rail) const { return faulty_[node][rail]; }
  // Whether a probe from this node to another leaf would meet a named fault.
  bool is_cut_off(int node, int rail) const { return cut_off_[node][rail]; }

  int flows(int where, int rail) const;
  // The flows of a probe or two, which leave the uplink lightly loaded.
  int few_flows(int leaf) const { return std::min(2, fleet_.switch_at(leaf).light_load()); }
  // A calm leaf carries a retest that a full load would mask.
  bool is_calm(int leaf, int rail) const { return calm_.contains({leaf, rail}); }
  void keep_calm(int leaf, int rail) { calm_.emplace(leaf, rail); }

  struct Wish {
    enum class Place : std::uint8_t { kNear, kFar, kLoading };
    Place place = Place::kNear;
    int outside = kAll;  // a switch that the partner must not be under
    std::optional<Part> avoid;
    const std::vector<RailSet>* spared = nullptr;  // NICs that have waited long enough
  };
  std::optional<int> partner(int node, int rail, const Wish& wish);

  // Whether the probe's nodes are free, and it leaves calm uplinks and jobs' lightly loaded.
  bool fits(const Group& group) const;
  void add(const Group& group, bool routine);
  // Makes a routine pair into a ring of three.
  bool join(int node, int rail);

  Round finish() &&;

 private:
  void mark(const Question& question);
  // Whether one more flow would make the uplink a loaded one.
  bool is_full(int where, int rail) const;
  bool has_room(const Group& group) const;
  std::vector<int> candidates(int node, bool near);
  double cost_of_crossing(int from, int to, int rail, Wish::Place place) const;
  double cost(int node, int other, int rail, const Wish& wish) const;
  void count_flows(const Group& group, int step);

  const Fleet& fleet_;
  const History& history_;
  std::mt19937& random_;
  std::vector<int> idle_;
  std::map<int, std::vector<int>> idle_by_key_;
  std::vector<int> position_;  // among the idle nodes of its key
  std::vector<RailSet> taken_;
  std::vector<bool> gpus_taken_;
  std::vector<RailSet> doubted_;
  std::vector<RailSet> faulty_;
  std::vector<RailSet> cut_off_;
  std::map<std::pair<int, int>, int> flows_;
  std::set<std::pair<int, int>> calm_;
  Round round_;
};

}  // namespace weft::diagnosis
