#include "bench_core/sweep/catalog.h"

#include <fmt/core.h>

#include <stdexcept>

#include "bench_core/sweep/uneven.h"

namespace weft::bench {
namespace {

double once(double /*ranks*/) { return 1; }
double all_but_own(double ranks) { return (ranks - 1) / ranks; }
double there_and_back(double ranks) { return 2 * all_but_own(ranks); }

std::vector<Piece> from_each(const Call& c, uint64_t source_index) {
  std::vector<Piece> pieces;
  pieces.reserve(c.ranks);
  for (int peer = 0; peer < c.ranks; ++peer) pieces.push_back({c.count, peer, source_index});
  return pieces;
}

Layout only_root_receives(const Call& c, Layout layout) {
  if (c.rank != c.root) layout.result.clear();
  return layout;
}

Layout all_reduce(const Call& c) { return {c.count, {{c.count, kReduced, 0}}}; }
Layout reduce(const Call& c) { return only_root_receives(c, all_reduce(c)); }
Layout broadcast(const Call& c) { return {c.rank == c.root ? c.count : 0, {{c.count, c.root, 0}}}; }
Layout all_gather(const Call& c) { return {c.count, from_each(c, 0), c.rank * c.count}; }
Layout gather(const Call& c) { return only_root_receives(c, all_gather(c)); }
Layout alltoall(const Call& c) { return {c.ranks * c.count, from_each(c, c.rank * c.count)}; }

Layout reduce_scatter(const Call& c) {
  return {c.ranks * c.count, {{c.count, kReduced, c.rank * c.count}}, 0, c.rank * c.count};
}

Layout scatter(const Call& c) {
  const uint64_t mine = c.rank * c.count;
  return {c.rank == c.root ? c.ranks * c.count : 0, {{c.count, c.root, mine}}, 0, mine};
}

Layout alltoallv(const Call& c) {
  const UnevenShares shares(c.count, c.ranks);
  Layout layout{c.ranks * c.count};
  for (int peer = 0; peer < c.ranks; ++peer) {
    layout.result.push_back({shares.count(c.rank, peer), peer, shares.offset(peer, c.rank)});
  }
  return layout;
}

Layout sendrecv(const Call& c) {
  return {c.count, {{c.count, (c.rank + c.ranks - 1) % c.ranks, 0}}};
}

constexpr CollectiveInfo kCollectives[] = {
    // id, name, split, reduces, rooted, bus factor, layout
    {v1::COLLECTIVE_ALL_REDUCE, "all_reduce", false, true, false, there_and_back, all_reduce},
    {v1::COLLECTIVE_REDUCE, "reduce", false, true, true, once, reduce},
    {v1::COLLECTIVE_BROADCAST, "broadcast", false, false, true, once, broadcast},
    {v1::COLLECTIVE_ALL_GATHER, "all_gather", true, false, false, all_but_own, all_gather},
    {v1::COLLECTIVE_REDUCE_SCATTER, "reduce_scatter", true, true, false, all_but_own,
     reduce_scatter},
    {v1::COLLECTIVE_GATHER, "gather", true, false, true, all_but_own, gather},
    {v1::COLLECTIVE_SCATTER, "scatter", true, false, true, all_but_own, scatter},
    {v1::COLLECTIVE_ALLTOALL, "alltoall", true, false, false, all_but_own, alltoall},
    {v1::COLLECTIVE_ALLTOALLV, "alltoallv", true, false, false, all_but_own, alltoallv},
    {v1::COLLECTIVE_SENDRECV, "sendrecv", false, false, false, once, sendrecv},
};

constexpr DatatypeInfo kDatatypes[] = {
    {v1::DATATYPE_FLOAT32, "float32", "float", {NumberFormat::kFloat, 4, 23}},
    {v1::DATATYPE_FLOAT16, "float16", "half", {NumberFormat::kFloat, 2, 10, 0x7bff}},
    {v1::DATATYPE_BFLOAT16, "bfloat16", "bfloat16", {NumberFormat::kFloat, 2, 7, 0x7f7f}},
    {v1::DATATYPE_FLOAT64, "float64", "double", {NumberFormat::kFloat, 8, 52}},
    {v1::DATATYPE_INT8, "int8", "int8", {NumberFormat::kSigned, 1}},
    {v1::DATATYPE_UINT8, "uint8", "uint8", {NumberFormat::kUnsigned, 1}},
    {v1::DATATYPE_INT32, "int32", "int32", {NumberFormat::kSigned, 4}},
    {v1::DATATYPE_UINT32, "uint32", "uint32", {NumberFormat::kUnsigned, 4}},
    {v1::DATATYPE_INT64, "int64", "int64", {NumberFormat::kSigned, 8}},
    {v1::DATATYPE_UINT64, "uint64", "uint64", {NumberFormat::kUnsigned, 8}},
    {v1::DATATYPE_FP8_E4M3, "fp8_e4m3", "f8e4m3", {NumberFormat::kFloat, 1, 3, 0x7e}},
    {v1::DATATYPE_FP8_E5M2, "fp8_e5m2", "f8e5m2", {NumberFormat::kFloat, 1, 2, 0x7b}},
};

constexpr ReductionInfo kReductions[] = {
    {v1::REDUCTION_SUM, "sum", Rule::kSum}, {v1::REDUCTION_PROD, "prod", Rule::kProd},
    {v1::REDUCTION_MAX, "max", Rule::kMax}, {v1::REDUCTION_MIN, "min", Rule::kMin},
    {v1::REDUCTION_AVG, "avg", Rule::kAvg}, {v1::REDUCTION_MULSUM, "mulsum", Rule::kMulSum},
};

template <typename Row>
const Row& row_of(std::span<const Row> table, int id, std::string_view what) {
  if (static_cast<size_t>(id) >= table.size()) {
    throw std::invalid_argument(fmt::format("unknown {} number {}", what, id));
  }
  return table[id];
}

}  // namespace

std::span<const CollectiveInfo> collectives() { return kCollectives; }
std::span<const DatatypeInfo> datatypes() { return kDatatypes; }
std::span<const ReductionInfo> reductions() { return kReductions; }

const CollectiveInfo& info(v1::Collective collective) {
  return row_of(collectives(), collective, "collective");
}

const DatatypeInfo& info(v1::Datatype datatype) { return row_of(datatypes(), datatype, "type"); }

const ReductionInfo& info(v1::Reduction reduction) {
  return row_of(reductions(), reduction, "reduction");
}

Extent extent(v1::Collective collective, v1::Datatype datatype, uint64_t bytes, int ranks) {
  const uint64_t width = info(datatype).format.bytes;
  if (!info(collective).split) return {bytes / width, bytes / width * width};
  const uint64_t part = bytes / ranks / 16 * 16;
  return {part / width, part * ranks};
}

}  // namespace weft::bench
