#pragma once

#include <vector>

#include "daemon/diagnosis/draft.h"

namespace weft::diagnosis {

// Adds probes that pass through a doubted part and through as little else as they can. Each call
// returns whether it added any.
class Retester {
 public:
  Retester(const Fleet& fleet, const History& history, Draft& draft)
      : fleet_(fleet), history_(history), draft_(draft) {}

  bool repeat(const Question& question);
  bool retest(const Question& question, const std::vector<RailSet>* spared);
  bool add_controls(int rail);

 private:
  int next_turn(int node) const;
  bool retest_inside(const Part& part);
  bool retest_pair(const Part& pair, const std::vector<RailSet>* spared);
  bool retest_rail(const Question& question, int rail, const std::vector<RailSet>* spared);
  std::vector<int> members_to_try(const Question& question, int rail);

  const Fleet& fleet_;
  const History& history_;
  Draft& draft_;
};

// Neighbours on a ring of the node's GPUs, two by two. Successive turns change the partners.
std::vector<Group> gpu_pairs(int node, int turn, const Fleet& fleet);

}  // namespace weft::diagnosis
