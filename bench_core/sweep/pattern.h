#pragma once

// Inputs and expected results, for host and device. Every partial result is exactly representable,
// so the order of a reduction does not matter and results are compared bit for bit. Any element
// takes constant time, whatever the number of ranks.

#include "bench_core/sweep/number.h"

namespace weft::bench {

enum class Rule : uint32_t { kCopy, kSum, kProd, kMax, kMin, kAvg, kMulSum };

// In place of a rank: what reducing all ranks' inputs gives.
constexpr int kReduced = -1;

struct Pattern {
  NumberFormat format;
  Rule rule;
  int ranks;
  int rank;  // whose input this is, or kReduced
  uint32_t seed;
  uint64_t first = 0;     // the index of the first element
  bool inverted = false;  // every bit flipped: what a result holds until it is written
};

struct Mismatches {
  uint64_t count = 0;
  uint64_t first = UINT64_MAX;
};

// A buffer is made of blocks, each a window at a random place in one small tile of values. The
// tile stays in the nearest cache, so filling and verifying run at the speed of memory.
constexpr uint32_t kBlockElements = 1024;
constexpr uint32_t kTileElements = 2 * kBlockElements;

WEFT_ANYWHERE int mulsum_scalar(int rank) { return 2 - rank % 2; }

namespace pattern_detail {

WEFT_ANYWHERE uint64_t scramble(uint64_t key, uint64_t value) {
  uint64_t x = (key + 1) * 0x9e3779b97f4a7c15 + value;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
  return x ^ x >> 32;
}

// Every integer of at most this many bits is representable.
WEFT_ANYWHERE uint32_t exact_bits(NumberFormat format) {
  if (format.kind == NumberFormat::kFloat) return format.mantissa_bits + 1;
  return format.bytes == 8 ? 60 : 8 * format.bytes - 2;  // with room for a sign and for doubling
}

// One slot of the tile, as one rank or the result sees it.
struct Draw {
  const Pattern& pattern;
  uint32_t slot;
  uint64_t random;

  WEFT_ANYWHERE bool reduced() const { return pattern.rank == kReduced; }
  WEFT_ANYWHERE bool has_sign() const { return pattern.format.kind != NumberFormat::kUnsigned; }
  WEFT_ANYWHERE int64_t sign() const { return has_sign() && random >> 63 != 0 ? -1 : 1; }
  WEFT_ANYWHERE int64_t limit() const { return int64_t{1} << exact_bits(pattern.format); }
  WEFT_ANYWHERE int64_t below(int64_t bound) const {
    return static_cast<int64_t>(random % static_cast<uint64_t>(bound));
  }
  // The rank's place in an order that turns from slot to slot, so that the first `parts` places,
  // which decide the result, go round all ranks.
  WEFT_ANYWHERE int64_t place(int64_t parts) const {
    const int64_t turn = parts < pattern.ranks ? parts : 1;
    return (int64_t{pattern.rank} + pattern.seed + slot * turn) % pattern.ranks;
  }
};

// As many ranks as the type has room for give consecutive integers, and the others zero.
WEFT_ANYWHERE int64_t sum(const Draw& draw) {
  const int64_t room = int64_t{1} << (exact_bits(draw.pattern.format) / 2);
  const int64_t parts = draw.pattern.ranks < room ? draw.pattern.ranks : room;
  const int64_t steps = parts * (parts - 1) / 2;
  const int64_t base = 1 + draw.below((draw.limit() - steps) / parts);
  if (draw.reduced()) return parts * base + steps;
  const int64_t place = draw.place(parts);
  return place < parts ? base + place : 0;
}

WEFT_ANYWHERE int64_t product(const Draw& draw) {
  const int64_t lead = draw.sign() * (1 + draw.below(draw.limit() / 2));
  const int64_t third = draw.has_sign() ? -1 : 1;
  const int ranks = draw.pattern.ranks;
  if (draw.reduced()) return lead * (ranks > 1 ? 2 : 1) * (ranks > 2 ? third : 1);
  const int64_t place = draw.place(2);
  if (place == 0) return lead;
  if (place == 1) return 2;
  return place == 2 ? third : 1;
}

// One rank holds the extreme, and every other something strictly worse.
WEFT_ANYWHERE int64_t extreme(const Draw& draw, bool largest) {
  const int64_t lowest = draw.has_sign() ? -draw.limit() : 0;
  int64_t merit = 1 + draw.below(draw.limit() - lowest);
  if (!draw.reduced() && draw.place(1) != 0) {
    merit = static_cast<int64_t>(scramble(draw.random, draw.pattern.rank) % merit);
  }
  return largest ? lowest + merit : draw.limit() - merit;
}

// 1 / ranks is rounded, so only a power of two from at most two ranks keeps the result exact.
WEFT_ANYWHERE double float_average(const Draw& draw) {
  const Pattern& pattern = draw.pattern;
  const auto value = static_cast<double>(1 << draw.below(pattern.format.bytes == 1 ? 7 : 14));
  if (!draw.reduced()) return draw.place(2) < 2 ? value : 0;
  return (pattern.ranks > 1 ? 2 : 1) * value * rounded_reciprocal(pattern.format, pattern.ranks);
}

WEFT_ANYWHERE uint64_t element(const Draw& draw) {
  const Pattern& pattern = draw.pattern;
  const NumberFormat format = pattern.format;
  switch (pattern.rule) {
    case Rule::kSum:
      return encode_integer(format, draw.sign() * sum(draw));
    case Rule::kProd:
      return encode_integer(format, product(draw));
    case Rule::kMax:
    case Rule::kMin:
      return encode_integer(format, extreme(draw, pattern.rule == Rule::kMax));
    case Rule::kAvg:
      if (format.kind == NumberFormat::kFloat) return encode_float(format, float_average(draw));
      return encode_integer(format, sum(draw) / (draw.reduced() ? pattern.ranks : 1));
    case Rule::kMulSum:
      return encode_integer(
          format, 2 * draw.sign() * sum(draw) / (draw.reduced() ? 1 : mulsum_scalar(pattern.rank)));
    default:
      return scramble(draw.random, pattern.rank);
  }
}

}  // namespace pattern_detail

// The element is the result's low bytes.
WEFT_ANYWHERE uint64_t tile_value(const Pattern& pattern, uint32_t slot) {
  const uint64_t bits =
      pattern_detail::element({pattern, slot, pattern_detail::scramble(pattern.seed, slot)});
  return pattern.inverted ? ~bits : bits;
}

// Where in the tile the element at `position` of the buffer comes from.
WEFT_ANYWHERE uint32_t tile_slot(const Pattern& pattern, uint64_t position) {
  const uint64_t index = pattern.first + position;
  const uint64_t window = pattern_detail::scramble(~uint64_t{pattern.seed}, index / kBlockElements);
  return static_cast<uint32_t>(window % kBlockElements + index % kBlockElements);
}

}  // namespace weft::bench
