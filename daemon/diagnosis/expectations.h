#pragma once

#include <map>
#include <vector>

#include "daemon/diagnosis/history.h"
#include "daemon/diagnosis/noise.h"
#include "daemon/diagnosis/norms.h"
#include "daemon/diagnosis/round.h"

namespace weft::diagnosis {

// Learns what probes should read, and sets each reading beside that.
class Expectations {
 public:
  Expectations(const Fleet& fleet, const Noise& noise)
      : fleet_(fleet), noise_(noise), norms_(fleet) {}

  struct Judged {
    History::Log records;           // none for a probe that is no evidence
    std::vector<int> wanted_again;  // nodes of probes whose shape is still being learnt
  };
  Judged judge(const Round& round, const std::vector<Reading>& readings, const Moment& now);

  // Whether a probe inside a node has an expectation that stands.
  bool is_calibrated(const Group& group) const;

  void relearn() { norms_.accept(); }
  void allow(const Part& part, double level) { allowances_[part] += level; }

  std::vector<v1::Expectation> list() const;
  void save(v1::DiagnosisState& state) const;
  void restore(const v1::DiagnosisState& state, Fleet& fleet);

 private:
  struct Load {
    int flows = 0;
    int measured = 0;
    int withdrawn = 0;
    double carried = 0;
  };

  Shape end_shape(const Group& group, int node) const;
  Shape hop_shape(const Group& group, int where) const;
  using Samples = absl::InlinedVector<std::pair<Shape, double>, 4>;
  Samples samples_from(const Group& group, double bandwidth) const;
  std::vector<int> learn(const Round& round, const std::vector<Reading>& readings);
  void expect(Record& record, const Jobs& jobs) const;
  void apply_allowances(Record& record) const;

  const Fleet& fleet_;
  const Noise& noise_;
  Norms norms_;
  std::map<Part, double> allowances_;
  std::map<std::pair<int, int>, Load> loads_;  // of this round, by switch and rail
};

}  // namespace weft::diagnosis
