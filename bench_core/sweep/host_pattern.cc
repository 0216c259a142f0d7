#include "bench_core/sweep/host_pattern.h"

#include <algorithm>
#include <array>

namespace weft::bench {
namespace {

// Calls `visit(position, values, length)` for each run of elements that is contiguous in the tile.
template <typename Word, typename Visitor>
void for_each_run(uint64_t count, const Pattern& pattern, Visitor visit) {
  std::array<Word, kTileElements> tile;
  const auto compute = [&](uint32_t from, uint64_t length) {
    for (uint32_t slot = from; slot < from + length; ++slot) {
      tile[slot] = static_cast<Word>(tile_value(pattern, slot));
    }
  };
  const bool whole_tile = count > kTileElements;
  if (whole_tile) compute(0, kTileElements);
  for (uint64_t position = 0; position < count;) {
    const uint64_t length =
        std::min(count - position, kBlockElements - (pattern.first + position) % kBlockElements);
    const uint32_t slot = tile_slot(pattern, position);
    if (!whole_tile) compute(slot, length);
    visit(position, &tile[slot], length);
    position += length;
  }
}

}  // namespace

void fill_host(void* buffer, uint64_t count, const Pattern& pattern) {
  with_word(pattern.format.bytes, [&]<typename Word>(Word) {
    for_each_run<Word>(count, pattern, [&](uint64_t position, const Word* values, uint64_t length) {
      std::copy_n(values, length, static_cast<Word*>(buffer) + position);
    });
  });
}

void verify_host(const void* buffer, uint64_t count, const Pattern& pattern, uint64_t base,
                 Mismatches& found) {
  with_word(pattern.format.bytes, [&]<typename Word>(Word) {
    for_each_run<Word>(count, pattern, [&](uint64_t position, const Word* values, uint64_t length) {
      const Word* actual = static_cast<const Word*>(buffer) + position;
      if (std::equal(values, values + length, actual)) return;
      for (uint64_t i = 0; i < length; ++i) {
        if (actual[i] == values[i]) continue;
        ++found.count;
        found.first = std::min(found.first, base + position + i);
      }
    });
  });
}

}  // namespace weft::bench
