#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "bench_core/sweep/catalog.h"
#include "bench_core/sweep/host_pattern.h"
#include "bench_core/sweep/uneven.h"

namespace weft::bench {
namespace {

// The reference works on exact values in long double, and shares no arithmetic with the product.
using Exact = long double;

int exponent_bias(NumberFormat format) {
  return (1 << (8 * format.bytes - 2 - format.mantissa_bits)) - 1;
}

Exact value_of(NumberFormat format, uint64_t bits) {
  const uint32_t spare = 64 - 8 * format.bytes;
  bits <<= spare;
  if (format.kind == NumberFormat::kUnsigned) return bits >> spare;
  if (format.kind == NumberFormat::kSigned) return static_cast<int64_t>(bits) >> spare;
  const uint64_t size = bits << 1 >> (spare + 1);
  const uint64_t one = uint64_t{1} << format.mantissa_bits;
  const auto exponent = static_cast<int>(size / one);
  const Exact value = std::ldexp(
      static_cast<Exact>(size % one + (exponent > 0 ? one : 0)),
      std::max(exponent, 1) - exponent_bias(format) - static_cast<int>(format.mantissa_bits));
  return bits >> 63 != 0 ? -value : value;
}

// The nearest value that the format holds.
Exact nearest(NumberFormat format, Exact value) {
  if (format.kind != NumberFormat::kFloat) {
    const bool is_signed = format.kind == NumberFormat::kSigned;
    const Exact end =
        std::ldexp(Exact{1}, static_cast<int>(8 * format.bytes) - (is_signed ? 1 : 0));
    return std::clamp(std::trunc(value), is_signed ? -end : 0, end - 1);
  }
  if (value == 0) return 0;
  const int step = std::max(std::ilogb(value), 1 - exponent_bias(format)) -
                   static_cast<int>(format.mantissa_bits);
  const Exact largest = format.bytes < 4 ? value_of(format, format.largest_code) : 1e38L;
  return std::clamp(std::ldexp(std::nearbyint(std::ldexp(value, -step)), step), -largest, largest);
}

// Reduces in the given order, and fails if any step would have been rounded.
Exact reduce_exactly(Pattern pattern, uint32_t slot, const std::vector<int>& order) {
  const NumberFormat format = pattern.format;
  const Rule rule = pattern.rule;
  const bool scaled = rule == Rule::kAvg && format.kind == NumberFormat::kFloat;
  const Exact share = scaled ? nearest(format, Exact{1} / pattern.ranks) : 1;
  Exact total = 0;
  for (const int rank : order) {
    pattern.rank = rank;
    const Exact input = value_of(format, tile_value(pattern, slot)) * share *
                        (rule == Rule::kMulSum ? mulsum_scalar(rank) : 1);
    const Exact before = total;
    if (rank == order[0]) {
      total = input;
    } else if (rule == Rule::kMax || rule == Rule::kMin) {
      total = rule == Rule::kMax ? std::max(total, input) : std::min(total, input);
    } else {
      total = rule == Rule::kProd ? total * input : total + input;
    }
    if (total != before && (nearest(format, total) != total || nearest(format, input) != input)) {
      ADD_FAILURE() << "rounded at rank " << rank;
      break;
    }
  }
  return rule == Rule::kAvg && !scaled ? std::trunc(total / pattern.ranks) : total;
}

TEST(Pattern, StaysExactInAnyOrderUpTo16384Ranks) {
  std::mt19937 random(1);
  for (const int ranks : {1, 2, 3, 4, 5, 7, 8, 17, 100, 1023, 4097, 16384}) {
    std::vector<int> order(ranks);
    std::iota(order.begin(), order.end(), 0);
    for (int trial = 0; trial < (ranks > 100 ? 3 : 40); ++trial) {
      std::ranges::shuffle(order, random);
      for (const DatatypeInfo& type : datatypes()) {
        for (const ReductionInfo& reduction : reductions()) {
          const Pattern pattern{type.format, reduction.rule, ranks, kReduced,
                                static_cast<uint32_t>(random())};
          const uint32_t slot = random() % kTileElements;
          ASSERT_EQ(value_of(type.format, tile_value(pattern, slot)),
                    reduce_exactly(pattern, slot, order))
              << type.name << ' ' << reduction.name << " on " << ranks;
        }
      }
    }
  }
}

TEST(Pattern, NarrowFloatsRoundToNearestEven) {
  for (const DatatypeInfo& type : datatypes()) {
    if (type.format.largest_code == 0) continue;
    const NarrowFloat narrow(type.format);
    for (uint32_t code = 0; code < type.format.largest_code; ++code) {
      const Exact value = value_of(type.format, code);
      ASSERT_EQ(narrow.decode(code), value) << type.name;
      const Exact halfway = (value + value_of(type.format, code + 1)) / 2;
      ASSERT_EQ(narrow.encode(static_cast<float>(halfway)), code + code % 2) << type.name;
    }
  }
}

TEST(Pattern, InputsDifferByRankAndEveryRankCounts) {
  for (const DatatypeInfo& type : datatypes()) {
    std::set<std::vector<uint64_t>> inputs;
    for (int rank = 0; rank < 16; ++rank) {
      std::vector<uint64_t> input(64);
      fill_host(input.data(), 64, {type.format, Rule::kSum, 16, rank, 7});
      EXPECT_GT(std::set(input.begin(), input.end()).size(), 2) << type.name;
      inputs.insert(input);
    }
    EXPECT_EQ(inputs.size(), 16) << type.name;
  }
}

TEST(Pattern, AnyStretchAgreesWithTheWholeAndWithSingleElements) {
  std::mt19937 random(2);
  Pattern pattern{info(v1::DATATYPE_UINT32).format, Rule::kCopy, 3, 1, 9,
                  (uint64_t{1} << 33) - 5000};
  std::vector<uint32_t> whole(20000);
  fill_host(whole.data(), whole.size(), pattern);
  for (size_t i = 0; i < whole.size(); ++i) {
    ASSERT_EQ(whole[i], static_cast<uint32_t>(tile_value(pattern, tile_slot(pattern, i))));
  }
  for (int trial = 0; trial < 200; ++trial) {
    const size_t start = random() % 10000;
    Pattern part = pattern;
    part.first += start;
    Mismatches found;
    verify_host(&whole[start], random() % 5000, part, 0, found);
    ASSERT_EQ(found.count, 0);
  }
}

TEST(Pattern, CatchesAWrongElementASwappedChunkAndAStaleBuffer) {
  constexpr uint64_t kCount = 1 << 16;
  for (const DatatypeInfo& type : datatypes()) {
    for (const ReductionInfo& reduction : reductions()) {
      SCOPED_TRACE(std::string(type.name) + ' ' + std::string(reduction.name));
      const Pattern pattern{type.format, reduction.rule, 5, kReduced, 3};
      const ptrdiff_t width = type.format.bytes;
      const auto after = [&](Pattern written, auto damage) {
        std::vector<uint8_t> buffer(kCount * width);
        fill_host(buffer.data(), kCount, written);
        damage(buffer.begin());
        Mismatches found;
        verify_host(buffer.data(), kCount, pattern, 100, found);
        return found;
      };
      const auto nothing = [](auto) {};
      EXPECT_EQ(after(pattern, nothing).count, 0);

      const Mismatches flipped = after(pattern, [&](auto data) { data[40001 * width] ^= 1; });
      EXPECT_EQ(flipped.count, 1);
      EXPECT_EQ(flipped.first, 40101);

      for (const ptrdiff_t chunk : {128 * width, 1024 * width, 16384 * width}) {
        const auto swap = [&](auto data) { std::swap_ranges(data, data + chunk, data + chunk); };
        EXPECT_GT(after(pattern, swap).count, chunk / width / 2);
      }

      Pattern stale = pattern;
      stale.seed = 2;
      EXPECT_GT(after(stale, nothing).count, kCount / 4);
      Pattern unwritten = pattern;
      unwritten.inverted = true;
      EXPECT_EQ(after(unwritten, nothing).count, kCount);
    }
  }
}

TEST(UnevenShares, AreUnevenSymmetricAndFillTheBuffer) {
  for (const int ranks : {1, 2, 3, 8, 33}) {
    const UnevenShares shares(1000, ranks);
    for (int rank = 0; rank < ranks; ++rank) {
      std::set<uint64_t> counts;
      uint64_t end = 0;
      for (int peer = 0; peer < ranks; ++peer) {
        EXPECT_EQ(shares.offset(rank, peer), end);
        EXPECT_EQ(shares.count(rank, peer), shares.count(peer, rank));
        end += shares.count(rank, peer);
        counts.insert(shares.count(rank, peer));
      }
      EXPECT_EQ(end, 1000 * ranks);
      EXPECT_EQ(counts.size(), ranks);
    }
  }
}

}  // namespace
}  // namespace weft::bench
