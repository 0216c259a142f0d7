#pragma once

// The collectives, types and reductions: one table row each, in the order of their enums.

#include <span>
#include <string_view>
#include <vector>

#include "bench_core/sweep/pattern.h"
#include "weft/v1/sweep.pb.h"

namespace weft::bench {

// One rank's view of one operation.
struct Call {
  uint64_t count;
  int rank;
  int ranks;
  int root;
};

// A stretch of a result, and where it must have come from.
struct Piece {
  uint64_t count;
  int source;  // a rank, or kReduced
  uint64_t source_index;
};

// What one rank gives and gets, in elements.
struct Layout {
  uint64_t input_count;
  std::vector<Piece> result;  // end to end
  // Where each starts when they share one buffer.
  uint64_t input_in_place = 0;
  uint64_t result_in_place = 0;
};

struct CollectiveInfo {
  v1::Collective id;
  std::string_view name;
  bool split;  // the count is one rank's part of the size
  bool reduces;
  bool rooted;
  double (*bus_factor)(double ranks);
  Layout (*layout)(const Call& call);
};

struct DatatypeInfo {
  v1::Datatype id;
  std::string_view name;
  std::string_view nccl_tests_name;
  NumberFormat format;
};

struct ReductionInfo {
  v1::Reduction id;
  std::string_view name;
  Rule rule;
};

std::span<const CollectiveInfo> collectives();
std::span<const DatatypeInfo> datatypes();
std::span<const ReductionInfo> reductions();

// These throw std::invalid_argument for a value that is not in the enum.
const CollectiveInfo& info(v1::Collective collective);
const DatatypeInfo& info(v1::Datatype datatype);
const ReductionInfo& info(v1::Reduction reduction);

struct Extent {
  uint64_t count;
  uint64_t bytes;
};

// A requested size, rounded down as nccl-tests does.
Extent extent(v1::Collective collective, v1::Datatype datatype, uint64_t bytes, int ranks);

}  // namespace weft::bench
