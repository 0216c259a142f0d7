#pragma once

#include <optional>
#include <vector>

#include "weft/v1/sweep.pb.h"

namespace weft::bench {

// Throws std::invalid_argument unless the sweep is finite and every field is within its limits.
void validate(const v1::SweepSpec& spec);

// The routine probe. Its first measurement is the latency, and its last the bus bandwidth.
v1::SweepSpec probe_spec();

// How many measurements a group of `ranks` delivers at most. A ladder usually ends sooner.
size_t measurement_count(const v1::SweepSpec& spec, int ranks);

// The requested sizes, ascending, before each collective rounds them.
std::vector<uint64_t> sizes(const v1::SweepSpec& spec);

// What stays the same over one run through the sizes.
struct Series {
  v1::Collective collective;
  v1::Datatype datatype;
  std::optional<v1::Reduction> reduction;
  std::optional<int> root;  // -1: each rank in turn
  bool user_defined = false;
};

std::vector<Series> series_of(const v1::SweepSpec& spec);

// Whether each measurement of one size is in place.
std::vector<bool> placements(const v1::SweepSpec& spec);

}  // namespace weft::bench
