#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "daemon/diagnosis/fleet.h"
#include "daemon/diagnosis/part.h"

namespace weft::diagnosis {

// Who takes part in a probe: two or three nodes on a rail, or GPUs of one node.
struct Group {
  absl::InlinedVector<int, 3> nodes;
  int rail = kAll;
  std::array<int, 2> gpus{kAll, kAll};  // a pair, or kAll for the ring over all of them

  bool operator==(const Group&) const = default;
  bool inside() const { return nodes.size() == 1; }
  bool is_ring() const { return inside() && gpus[0] == kAll; }
  bool has(int node) const { return std::ranges::find(nodes, node) != nodes.end(); }
};

// The switches whose uplinks a probe crosses.
absl::InlinedVector<int, 4> crossed_by(const Group& group, const Fleet& fleet);

// Headroom is the level that a part can lose before this probe would notice, because something
// else on its path is slower by design.
struct Hop {
  int where = 0;
  float headroom = 0;  // of the uplink's capacity
  float carried = 0;   // the level of the mean of its flows in that round
};

// One probe's reading beside its expectation.
struct Record {
  Group group;
  int round = 0;
  double time = 0;
  double clock = 0;  // seconds that never run backwards
  float bandwidth = 0;
  float expected = 0;
  float level = 0;
  float noise = 0;
  float stray_rate = 0;
  std::array<float, 3> headroom{};  // of each node's NIC
  absl::InlinedVector<Hop, 2> hops;
  std::string detail;
  bool loaded = false;  // it shared an uplink with many other probes
  bool shared = false;  // jobs' traffic may have slowed it

  // What has become of it, if it is low.
  std::optional<Part> blamed;
  bool settled = false;   // a finding explains it, for good
  bool tied = false;      // a finding that names no part speaks for it
  bool is_stray = false;  // nothing explained it after the latest round
  bool counted_as_stray = false;
  float credit = 0;  // the log odds that its best explanation so far earns from it

  bool is_low() const { return level < -std::max(0.035F, 2 * noise); }
  bool is_open() const { return is_low() && !settled; }
};

// The part's headroom, if the probe passes through it.
std::optional<double> headroom_of(const Part& part, const Record& record, const Fleet& fleet);

// The level that a probe with this headroom reads behind a fault of this level.
inline double predicted(double level, double headroom) {
  return is_measured(level) ? std::min(0.0, level + headroom) : level;
}

// Every part that the probe passes through and that some probe could tell from the others.
std::vector<Part> parts_of(const Record& record, const Fleet& fleet);

}  // namespace weft::diagnosis
