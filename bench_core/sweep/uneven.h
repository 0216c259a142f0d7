#pragma once

#include <cstdint>

namespace weft::bench {

// How alltoallv divides a rank's ranks x count elements. The shares grow as 1, 2, ... ranks, and
// ranks a and b exchange share (a + b) mod ranks. So every rank moves the same total, and a pair
// sends as much one way as the other, which an exchange in place requires.
class UnevenShares {
 public:
  UnevenShares(uint64_t mean_count, int ranks) : mean_count_(mean_count), ranks_(ranks) {}

  uint64_t count(int rank, int peer) const { return before(rank + peer + 1) - before(rank + peer); }
  // Where the part for `peer` starts in the buffers of `rank`.
  uint64_t offset(int rank, int peer) const { return before(rank + peer) - before(rank); }

 private:
  uint64_t before(uint64_t share) const {
    const uint64_t step = share % ranks_;
    return share / ranks_ * ranks_ * mean_count_ + mean_count_ * step * (step + 1) / (ranks_ + 1);
  }

  uint64_t mean_count_;
  uint64_t ranks_;
};

}  // namespace weft::bench
