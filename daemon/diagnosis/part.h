#pragma once

#include <cmath>
#include <compare>
#include <cstdint>
#include <utility>

namespace weft::diagnosis {

inline constexpr int kAll = -1;

// Each kind widens by setting `where` or `index` to kAll: all NICs of a node are that node, one
// NIC of every node is a rail, and all NICs of every node are the fleet.
enum class Kind : std::uint8_t {
  kNic,       // where: node, index: rail
  kGpu,       // where: node, index: GPU
  kRing,      // where: node; whatever only a ring over all of its GPUs shows
  kSwitch,    // where: switch, index: rail
  kUplink,    // likewise; slows each flow that crosses it
  kCapacity,  // likewise; an uplink that carries less in total
  kPair,      // where and other: two nodes, index: rail
};

// Something that can be at fault, which is to say a set of probes that it would slow.
struct Part {
  Kind kind = Kind::kNic;
  int where = kAll;
  int index = kAll;
  int other = kAll;

  auto operator<=>(const Part&) const = default;

  bool inside() const { return kind == Kind::kGpu || kind == Kind::kRing; }
  bool is_uplink() const { return kind == Kind::kUplink || kind == Kind::kCapacity; }
  bool in_one_node() const { return (kind == Kind::kNic || inside()) && where != kAll; }
  bool on_rail(int rail) const { return index == kAll || index == rail; }
};

template <typename Hasher>
Hasher AbslHashValue(Hasher hasher, const Part& part) {
  return Hasher::combine(std::move(hasher), part.kind, part.where, part.index, part.other);
}

// The part as an operator knows it. Parts with the same one need not be told apart.
inline Part as_reported(const Part& part) {
  if (part.kind == Kind::kCapacity) return {Kind::kUplink, part.where, part.index};
  if (part.inside() && part.index == kAll) return {Kind::kNic, part.where};
  return part;
}

// A level is the logarithm of a reading over its expectation. Probes without a figure get levels
// below any real one, so that one routine localises every symptom.
inline constexpr double kLowestMeasured = -15;
inline constexpr double kFailed = -20;
inline constexpr double kWrongData = -40;

// A loss of 6%: enough below 8% that noise does not hide a loss of that size.
inline constexpr double kWorthReporting = -0.062;
// A loss of 14.5%. Spells of noise on a host or a fabric stay above it.
inline constexpr double kMild = -0.157;

inline bool is_measured(double level) { return level >= kLowestMeasured; }
inline double loss_of(double level) { return is_measured(level) ? -std::expm1(level) : 1; }

// How far readings of one fault may lie from its level.
inline double tolerance(double level, double noise) { return 3 * noise - 0.1 * level; }

}  // namespace weft::diagnosis
