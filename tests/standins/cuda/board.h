#pragma once

// The memory that a stand-in communicator's ranks share. It is an anonymous file that peers open
// through /proc, so nothing is left behind however they end.

#include <nccl.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "common/unique_fd.h"

namespace weft::standin {

constexpr int kMaxRanks = 128;

// What a rank shows the others during one step: a collective, or a group's sends.
struct Post {
  uint64_t signature;  // of what must be the same on all ranks
  double clock;
  double bandwidth;
  uint64_t traffic;  // bytes over its link
  uint64_t bytes;
};

struct Seat {
  std::atomic<uint32_t> taken;
  uint64_t node;
  uint64_t gpu;  // with the host's identity
  int version;
  std::atomic<uint64_t> steps;  // posted so far
};

class Board {
 public:
  static ncclUniqueId create();
  // Null if the id was never made or its maker has ended.
  static std::unique_ptr<Board> open(const ncclUniqueId& id);
  ~Board();

  // Returns false if the rank has been here before, or others came with another count.
  bool check_in(int rank, int ranks, uint64_t node, uint64_t gpu, int version);
  bool everyone_checked_in() const;
  Seat& seat(int rank) const { return header_->seats[rank]; }
  // The maker of an id lets go of it once the ranks have met.
  static void retire(const ncclUniqueId& id);

  // Two posts per rank are enough: nobody starts step n + 2 before all have finished step n.
  Post& post(int rank, uint64_t step) const;
  std::byte* data(int rank, uint64_t step) const;
  static constexpr size_t kMaxPostBytes = size_t{1} << 30;

  void publish(int rank, uint64_t step);
  bool complete(uint64_t step) const;

  // Sleeps until somebody checks in or completes a step, unless that has happened since `seen`.
  uint32_t changes() const { return header_->changes; }
  void await_change(uint32_t seen) const;

 private:
  struct Header {
    uint64_t magic;
    std::atomic<int> ranks;
    std::atomic<int> arrived;
    std::atomic<uint32_t> changes;
    std::array<Seat, kMaxRanks> seats;
    std::array<std::array<Post, 2>, kMaxRanks> posts;
  };
  explicit Board(Header* header) : header_(header) {}
  void announce();

  Header* header_;
};

}  // namespace weft::standin
