#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "daemon/diagnosis/fit.h"
#include "daemon/diagnosis/question.h"

namespace weft::diagnosis {

struct Fault {
  std::uint64_t id = 0;  // shared by faults that are reported as one finding
  Part part;
  double level = 0;
  double since = 0;
  std::uint32_t recurrences = 0;
  bool tied = false;  // other parts fit as well as `part`, so that none is accused
  bool intermittent = false;
  double hits = 0;
  double trials = 0;
  std::vector<int> nodes;  // seen in its bad probes
  std::vector<v1::Evidence> evidence;

  std::vector<double> recent_levels;
  int good_rounds = 0;  // in a row
  int good_readings = 0;

  // Whether it depends on which nodes meet. All such faults with one symptom are one finding.
  bool is_between_nodes() const {
    return part.kind == Kind::kPair || (tied && intermittent && !part.inside());
  }
};

// The open faults: what they explain, and when they have gone.
class Ledger {
 public:
  Ledger(const Fleet& fleet, History& history) : fleet_(fleet), history_(history) {}

  const std::map<Part, Fault>& faults() const { return faults_; }

  // Weighs the round's records for and against each fault, closes those that have gone, and
  // settles the records that the others explain.
  void update(int round);

  void name(const Fit& fit, double since);
  // Opens a tied fault, unless one speaks for these readings already.
  void tie(const Fit& fit, double since);
  bool is_spoken_for(const Fit& fit) const;
  void close(Part part);
  // Whether probes fail between many nodes that work with other partners.
  bool is_split() const;

  std::vector<Question> questions() const;

  void save(v1::DiagnosisState& state) const;
  void restore(const v1::DiagnosisState& state, Fleet& fleet);

 private:
  struct Cleared {
    std::uint32_t times = 0;
    std::uint64_t order = 0;
  };

  bool explains(const Fault& fault, const Record& record) const;
  const Fault* explainer(const Record& record, const Fault* except) const;
  void weigh(Fault& fault, int round);
  bool has_lost_its_switch(const Fault& fault, int round) const;
  void settle(const Fault& fault);
  bool replaces(const Fit& fit, double since, const Fault& old) const;
  Fault& open(const Fit& fit, double since, bool tied);
  void drop_replaced(const Fit& fit, double since, bool only_tied);
  void limit_pairs(Fault& newest);

  const Fleet& fleet_;
  History& history_;
  std::map<Part, Fault> faults_;
  std::map<Part, Cleared> cleared_;
  std::uint64_t closings_ = 0;
  std::uint64_t last_id_ = 0;
};

}  // namespace weft::diagnosis
