#pragma once

#include <map>
#include <set>
#include <vector>

#include "daemon/diagnosis/draft.h"
#include "daemon/diagnosis/expectations.h"

namespace weft::diagnosis {

// What is owed to nodes that came due: a lightly loaded probe of each NIC, a ring over the GPUs,
// and a full load on the leaf's uplinks. No one round can do it all, so the debt outlasts a round.
class Routine {
 public:
  Routine(const Fleet& fleet, const History& history, const Expectations& expectations)
      : fleet_(fleet), history_(history), expectations_(expectations) {}

  void owe(int id);
  // Asks for the node again while expectations are being learnt, a limited number of times.
  void calibrate(int node);
  void allow_calibration(int node) { debt(node).calibrations = 0; }

  bool is_owed(const std::vector<int>& nodes) const;
  bool is_load_owed() const;
  // NICs that the latest round had no room for.
  const std::vector<RailSet>& passed_over();

  void add_probes(Draft& draft);
  void discharge(const History::Log& records);

 private:
  struct Debt {
    std::vector<std::pair<int, int>> tries;  // rail, or kAll for the GPUs; tries left
    int calibrations = 0;
    int pair_turn = 0;

    int left(int rail) const;
    void spend(int rail, int count);
  };

  Debt& debt(int node);
  void add_inside(int node, Draft& draft);
  void add_rail(int rail, Draft& draft);
  std::set<int> loadable_leaves(int rail, const Draft& draft);

  const Fleet& fleet_;
  const History& history_;
  const Expectations& expectations_;
  std::vector<Debt> debts_;
  std::vector<RailSet> passed_over_;
  std::map<int, std::set<int>> unloaded_leaves_;  // by rail
  RailSet load_next_;
};

}  // namespace weft::diagnosis
