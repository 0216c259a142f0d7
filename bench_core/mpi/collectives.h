#pragma once

#include "bench_core/mpi/host_memory.h"
#include "bench_core/mpi/runtime.h"

namespace weft::bench {

// One operation, ready to be run many times. Only one may exist at a time.
class MpiCall {
 public:
  MpiCall(const Operation& operation, const MpiRuntime& runtime, std::byte* input,
          std::byte* result, HostBuffer& scratch);
  MpiCall(const MpiCall&) = delete;
  MpiCall& operator=(const MpiCall&) = delete;
  ~MpiCall();

  void run();

 private:
  class Part;
  // MPI counts are ints, so larger operations are done in parts. Calls `step(byte offset, count)`.
  template <typename Step>
  void in_parts(uint64_t count, Step step) const;
  // Likewise for buffers with a block for each rank. Calls `step(byte offset, Part)`.
  template <typename Step>
  void in_block_parts(Step step) const;

  void run_reduction();
  void all_reduce(const std::byte* input) const;
  void reduce(const std::byte* input, std::byte* result, int root) const;
  void reduce_scatter(const std::byte* input) const;
  void broadcast() const;
  void all_gather() const;
  void gather() const;
  void scatter() const;
  void alltoall() const;
  void alltoallv() const;
  void send_receive(uint64_t start, uint64_t count, int to, int from) const;

  const Operation& operation_;
  const int rank_;
  const int ranks_;
  const size_t width_;
  std::byte* const input_;
  std::byte* const result_;
  std::byte* scaled_ = nullptr;  // the input times this rank's scalar
  double scalar_ = 1;
  MPI_Datatype type_;
  MPI_Op op_ = MPI_OP_NULL;
  bool owns_op_ = false;
  std::vector<int> counts_;  // alltoallv's
  std::vector<int> offsets_;
};

}  // namespace weft::bench
