#pragma once

#include "daemon/controller/patterns.h"

namespace weft::controller {

inline constexpr int kMaxRanks = 131'072;  // in one group
// MPI's start-up sends every rank the address of every other.
inline constexpr int kMaxMpiRanks = 2048;
inline constexpr std::uint64_t kMaxGroups = 1'000'000;
inline constexpr std::uint64_t kMaxRows = 10'000'000;

// What a sweep would do. Throws std::invalid_argument past the limits above.
v1::SweepPlan plan_of(const Schedule& schedule, const v1::SweepSpec& spec, bool with_sample);

// A guess, from the latest readings of a group's nodes, at how long its rows take.
class Pace {
 public:
  Pace(const PlannedGroup& planned, const v1::SweepSpec& spec);
  double row_seconds(std::uint64_t bytes) const;
  double total_seconds() const { return total_; }

 private:
  double fixed_ = 0;
  double per_byte_ = 0;
  double total_ = 0;
};

// The versions, hardware and site settings of the nodes, as the request overrides them.
std::vector<v1::Setting> settings_of(const std::vector<Node*>& nodes,
                                     const v1::SweepRequest& request);

}  // namespace weft::controller
