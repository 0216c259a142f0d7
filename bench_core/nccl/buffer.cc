#include "bench_core/nccl/buffer.h"

#include <fmt/core.h>

#include <algorithm>

namespace weft::bench {
namespace {

constexpr size_t kWindowAlignment = 4096;
constexpr int kSymmetricWindow = 0x01;  // NCCL_WIN_COLL_SYMMETRIC

}  // namespace

GpuBuffer::GpuBuffer(size_t bytes, v1::Buffers kind, ncclComm_t communicator)
    : bytes_((std::max<size_t>(bytes, 1) + kWindowAlignment - 1) / kWindowAlignment *
             kWindowAlignment),
      kind_(kind),
      communicator_(communicator) {
  if (kind == v1::BUFFERS_REGISTERED) find_nccl_symbol("ncclCommRegister");
  if (kind == v1::BUFFERS_SYMMETRIC) find_nccl_symbol("ncclCommWindowRegister");
  // Managed memory would be granted beyond the GPU's, and the sweep would time paging.
  size_t free = 0;
  size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  if (bytes_ > free) throw OutOfMemory(fmt::format("the GPU has {} MiB left", free >> 20));

  if (from_nccl()) {
    check_nccl(call_newer_nccl("ncclMemAlloc", &data_, bytes_), "ncclMemAlloc");
  } else if (kind == v1::BUFFERS_MANAGED) {
    check_cuda(cudaMallocManaged(&data_, bytes_, cudaMemAttachGlobal), "cudaMallocManaged");
  } else {
    data_ = make_device_memory(bytes_).release();
  }
}

GpuBuffer::~GpuBuffer() {
  if (!from_nccl()) {
    cudaFree(data_);
    return;
  }
  if (registration_ != nullptr) {
    call_newer_nccl(
        kind_ == v1::BUFFERS_SYMMETRIC ? "ncclCommWindowDeregister" : "ncclCommDeregister",
        communicator_, registration_);
  }
  call_newer_nccl("ncclMemFree", data_);
}

ncclResult_t GpuBuffer::enroll() {
  if (!from_nccl()) return ncclSuccess;
  return kind_ == v1::BUFFERS_SYMMETRIC
             ? call_newer_nccl("ncclCommWindowRegister", communicator_, data_, bytes_,
                               &registration_, kSymmetricWindow)
             : call_newer_nccl("ncclCommRegister", communicator_, data_, bytes_, &registration_);
}

}  // namespace weft::bench
