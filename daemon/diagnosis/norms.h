#pragma once

#include <map>
#include <set>
#include <vector>

#include "daemon/diagnosis/fleet.h"

namespace weft::diagnosis {

enum class Reach : std::uint8_t {
  kRing,      // size: GPUs
  kGpuPair,   // size and load: the two GPUs; or kAll and how far apart they are
  kLeaf,      // size: nodes in the probe
  kUnplaced,  // likewise, for nodes that the topology does not place
  kUplink,    // size: nodes under the switch, load: flows that leave it
};

// Probes of one shape should read alike.
struct Shape {
  Reach reach = Reach::kLeaf;
  int hardware = 0;
  int rail = kAll;
  int tier = 0;
  int size = 0;
  int load = 0;

  auto operator<=>(const Shape&) const = default;
  bool is_loaded() const {
    return reach == Reach::kUplink && load > FabricSwitch{.size = size}.light_load();
  }
};

// What each shape should read. A norm is learnt from the first probes, and afterwards can only
// rise, so that no decline is ever learnt.
class Norms {
 public:
  explicit Norms(const Fleet& fleet) : fleet_(fleet) {}

  // Takes one round's readings of a shape, and returns whether it wants another round soon.
  bool learn(const Shape& shape, const std::vector<float>& readings, double noise);
  bool is_settled(const Shape& shape) const;

  // Bytes per second, or 0 where nothing is known. Answers are kept until start_round().
  double expected(const Shape& shape) const;
  void start_round() { answers_.clear(); }

  // Starts learning afresh, with no regard to line rates.
  void accept();

  struct Summary {
    Shape shape;
    v1::Expectation expectation;  // all but its noise
  };
  std::vector<Summary> summaries() const;

  void save(v1::DiagnosisState& state) const;
  void restore(const v1::DiagnosisState& state, Fleet& fleet);

 private:
  struct Norm {
    double value = 0;
    double peak = 0;
    std::uint64_t probes = 0;
    int rounds = 0;
    std::vector<float> samples;  // all of them until it settles; then those of a rise
    int rounds_risen = 0;
  };

  static bool is_settled(const Shape& shape, const Norm& norm);
  bool is_covered(const Shape& shape) const;
  double learnt(const Shape& shape) const;
  double carried(const Shape& shape) const;
  double line_rate(const Shape& shape) const;
  double work_out(const Shape& shape) const;

  const Fleet& fleet_;
  std::map<Shape, Norm> norms_;
  std::set<int> accepted_hardware_;
  mutable std::map<Shape, double> answers_;
};

}  // namespace weft::diagnosis
