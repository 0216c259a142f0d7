#pragma once

#include <map>
#include <random>
#include <vector>

#include "daemon/diagnosis/routine.h"

namespace weft::diagnosis {

// Fills a round with retests first and routine probes after, and sees that follow-ups end.
class Planner {
 public:
  Planner(const Fleet& fleet, const History& history, const Expectations& expectations)
      : fleet_(fleet), history_(history), routine_(fleet, history, expectations) {}

  Round plan(const Occasion& occasion, double clock, const std::vector<Question>& questions);
  // Lets a node that has changed start afresh.
  void reconsider(int node);
  Routine& routine() { return routine_; }

 private:
  struct Effort {
    int at_once = 0;
    int spaced = 0;
    double last_try = 0;
    bool is_due = false;
    bool gave_way = false;
  };

  std::vector<int> ids_of(const std::vector<std::string>& names) const;
  Jobs jobs_of(const Occasion& occasion) const;
  std::vector<int> take_due(const Occasion& occasion);
  std::vector<const Question*> pending(const std::vector<Question>& questions,
                                       const std::vector<int>& due, double clock);
  void fill(const std::vector<const Question*>& questions, double clock, Draft& draft);

  const Fleet& fleet_;
  const History& history_;
  Routine routine_;
  std::map<Part, Effort> efforts_;
  std::vector<bool> waiting_;  // came due, and has been in no probe since
  int follow_ups_ = 0;         // in a row
  double last_round_ = 0;
  std::mt19937 random_;
};

}  // namespace weft::diagnosis
