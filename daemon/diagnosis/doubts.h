#pragma once

#include <map>
#include <unordered_set>
#include <vector>

#include "daemon/diagnosis/explain.h"
#include "daemon/diagnosis/ledger.h"
#include "daemon/diagnosis/noise.h"

namespace weft::diagnosis {

// Decides which explanations are sure enough to be findings, and what to ask about the rest.
class Doubts {
 public:
  Doubts(const Fleet& fleet, History& history, Noise& noise, Ledger& ledger)
      : fleet_(fleet), history_(history), noise_(noise), ledger_(ledger) {}

  void update();

  const std::vector<Question>& questions() const { return questions_; }
  bool is_suspect(int node) const { return suspects_.contains(node); }

 private:
  // How long a part has looked bad without a break, which can be longer than the history.
  struct Streak {
    double since = 0;
    double since_clock = 0;
    int last_round = -1;
    int rounds = 0;
    double last_let_up = -1;
    double last_look = 0;
    int looks = 0;  // rounds that are well spaced in time
  };

  Streak extended(const Part& part, const Fit& fit) const;
  void decide(const Explanation& explanation, const Streak& streak);
  bool is_plain(const Fit& fit) const;
  bool needs_time(const Fit& fit, const Streak& streak) const;
  int signs_of_a_spell(const Fit& fit) const;
  bool is_ambiguous(const Explanation& explanation) const;
  bool has_company(const Fit& fit) const;
  std::vector<int> likely_allies(const Fit& fit) const;
  std::vector<Group> untried_fellows(const Fit& fit) const;
  void ask(const Explanation& explanation, Question::Pace pace, std::vector<Group> repeats);

  const Fleet& fleet_;
  History& history_;
  Noise& noise_;
  Ledger& ledger_;
  std::map<Part, Streak> streaks_;
  std::vector<Question> questions_;
  std::unordered_set<int> suspects_;

  // For the length of update().
  std::vector<const Fit*> lasting_nics_;
  std::vector<const Record*> mild_lows_;
  bool has_fresh_failure_ = false;  // whose nodes may turn out to be fellows
};

}  // namespace weft::diagnosis
