#pragma once

#include <array>
#include <optional>

#include "bench_core/nccl/buffer.h"

namespace weft::bench {

using Communicator = Owned<ncclComm_t, ncclCommDestroy>;

// One rank. Members go in reverse order, so the buffers are deregistered while they still can be.
struct Gpu {
  int device = 0;
  int rank = 0;
  Stream stream;
  Communicator communicator;
  // For small values, of kNoteBytes each. Copies from pageable memory would block, where no error
  // of the network can be seen.
  DeviceMemory note;
  PinnedMemory host_note;
  DeviceMemory scalar;
  DeviceMemory junk;  // larger than the L2 cache
  size_t junk_bytes = 0;
  std::vector<Event> events;
  std::array<std::optional<GpuBuffer>, 2> buffers;

  static constexpr size_t kNoteBytes = 32 << 10;

  // Makes this the current device.
  void select() const { check_cuda(cudaSetDevice(device), "cudaSetDevice"); }
  void upload(void* to, const void* from, size_t bytes) const;
  // The bytes are in host_note after the next wait.
  void download_note(size_t bytes) const;
  std::byte* locate(Address address, NumberFormat format) const {
    return buffers[address.side]->data() + address.element * format.bytes;
  }
};

// This process's GPUs, connected to the rest of the group.
class Team {
 public:
  explicit Team(const Membership& membership);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  int ranks() const { return ranks_; }
  std::span<Gpu> gpus() const { return *gpus_; }

  // Calls `call(gpu)` for each GPU in one NCCL group, and returns the first error.
  template <typename Call>
  ncclResult_t together(Call call) const {
    return in_group([&] {
      for (Gpu& gpu : gpus()) {
        if (cudaSetDevice(gpu.device) != cudaSuccess) return ncclUnhandledCudaError;
        if (const ncclResult_t result = call(gpu); result != ncclSuccess) return result;
      }
      return ncclSuccess;
    });
  }

  // Until every stream is idle or has failed. It spins at first, and throughout if `eagerly`.
  void wait(bool eagerly = false) const;
  // Holds every stream until all ranks' streams have come as far.
  void queue_barrier() const;
  void fold(std::span<int64_t> values, Fold how) const;

  // After a failure a kernel may never end, and freeing anything would wait for it for ever. From
  // here on nothing is freed: the end of the process does it.
  void abandon() { abandoned_ = true; }
  bool abandoned() const { return abandoned_; }

 private:
  void connect(const Membership& membership);

  int ranks_ = 0;
  std::unique_ptr<std::vector<Gpu>> gpus_;
  bool abandoned_ = false;
};

}  // namespace weft::bench
