#pragma once

#include "bench_core/nccl/api.h"
#include "bench_core/sweep/backend.h"

namespace weft::bench {

// One of a rank's two buffers, on the current device. It must not outlive the communicator.
class GpuBuffer {
 public:
  GpuBuffer(size_t bytes, v1::Buffers kind, ncclComm_t communicator);
  GpuBuffer(const GpuBuffer&) = delete;
  GpuBuffer& operator=(const GpuBuffer&) = delete;
  ~GpuBuffer();

  // Registers it with NCCL if it is of such a kind. For a window, all ranks must do so together.
  ncclResult_t enroll();
  std::byte* data() const { return static_cast<std::byte*>(data_); }

 private:
  bool from_nccl() const {
    return kind_ == v1::BUFFERS_REGISTERED || kind_ == v1::BUFFERS_SYMMETRIC;
  }

  size_t bytes_;
  v1::Buffers kind_;
  ncclComm_t communicator_;
  void* data_ = nullptr;
  void* registration_ = nullptr;
};

}  // namespace weft::bench
