#pragma once

#include "bench_core/nccl/team.h"

namespace weft::bench {

// One operation on all of a team's GPUs, ready to be queued many times.
class NcclCall {
 public:
  NcclCall(const Team& team, const Operation& operation);
  NcclCall(const NcclCall&) = delete;
  NcclCall& operator=(const NcclCall&) = delete;
  ~NcclCall();

  // Queues `times` operations in one group call.
  void queue(uint32_t times) const;

 private:
  struct Rank {
    const Gpu& gpu;
    std::byte* input;
    std::byte* result;
    ncclRedOp_t op;
    bool owns_op = false;
  };

  void make_premultiplied_sum(Rank& rank) const;
  ncclResult_t issue(const Rank& rank) const;
  ncclResult_t exchange(const Rank& rank) const;

  const Team& team_;
  const Operation& operation_;
  ncclDataType_t type_;
  // NCCL cannot exchange in place, so the input first moves to the idle buffer, as in MPI.
  bool staged_;
  std::vector<Rank> ranks_;
};

}  // namespace weft::bench
