#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/topology/topology.h"
#include "weft/v1/diagnosis.pb.h"

namespace weft::diagnosis {

inline constexpr int kMaxDevices = 256;  // GPUs and rails are numbered below this

struct RailInfo {
  int index = 0;
  std::string name;      // for summaries; may be empty
  double line_rate = 0;  // bytes per second; 0 where unknown

  bool operator==(const RailInfo&) const = default;
};

struct NodeInfo {
  std::string name;
  std::string hardware;         // equal for nodes that should perform alike
  std::string pairing_key;      // only nodes with the same key can share a probe
  std::vector<int> gpus;        // those that can be probed
  std::vector<RailInfo> rails;  // likewise
  std::string software;         // equal for nodes with the same settings and versions

  bool operator==(const NodeInfo&) const = default;
};

struct Rank {
  std::string node;
  int index = 0;  // the GPU in a node probe, the rail in a network probe
};

struct Probe {
  v1::Scope scope = v1::SCOPE_UNSPECIFIED;
  std::vector<Rank> ranks;
};

// Nodes that are in neither `idle` nor `busy` are away: offline, paused or in a sweep.
struct Occasion {
  double time = 0;  // seconds since the Unix epoch
  std::vector<std::string> idle;
  std::vector<std::string> due;   // the idle nodes that want a routine probe now
  std::vector<std::string> busy;  // under a job, whose traffic may share their uplinks
};

struct Reading {
  enum class Kind { kMeasured, kFailed, kWrongData, kNoEvidence };
  Kind kind = Kind::kNoEvidence;
  double bus_bandwidth = 0;
  std::string detail;    // such as the phase in which it hung
  bool starved = false;  // of CPU time: the figure is a lower bound, which can only acquit
};

enum class Verdict { kUnmeasured, kHealthy, kSuspect, kFaulty };

struct Ratio {
  v1::Scope scope = v1::SCOPE_UNSPECIFIED;
  int rail = 0;      // network scope only
  double value = 0;  // of the latest reading that speaks for this node, to its expectation
};

struct NodeHealth {
  Verdict verdict = Verdict::kUnmeasured;
  double measured_at = 0;
  std::vector<Ratio> ratios;
};

// Plans rounds and explains their readings. It has no clock, I/O or threads.
class Diagnoser {
 public:
  explicit Diagnoser(const v1::DiagnosisState& saved = {});
  Diagnoser(Diagnoser&&) noexcept;
  Diagnoser& operator=(Diagnoser&&) noexcept;
  ~Diagnoser();

  // Adds a node or updates it. Both calls may come between plan() and observe().
  // Throws std::invalid_argument for a GPU or rail outside 0 to kMaxDevices - 1.
  void set_node(const NodeInfo& node);
  void set_topology(const Topology& topology);

  // Probes for the due nodes and for open doubts, with idle partners. With no node due, the
  // round is a follow-up, and it is empty once more probes would settle nothing for now.
  std::vector<Probe> plan(const Occasion& occasion);
  // One reading for each probe of the latest plan, in its order.
  void observe(double time, const std::vector<Reading>& readings);

  std::vector<v1::Finding> findings() const;
  NodeHealth health(const std::string& node) const;
  std::vector<v1::Expectation> expectations() const;
  // Adopts present performance as expected, after a change that was meant.
  void accept_baseline();

  v1::DiagnosisState save() const;

 private:
  class Engine;
  std::unique_ptr<Engine> engine_;
};

}  // namespace weft::diagnosis
