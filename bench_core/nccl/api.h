#pragma once

// CUDA and NCCL with exceptions and owners.

#include <cuda_runtime_api.h>
#include <nccl.h>

#include <memory>
#include <type_traits>

namespace weft::bench {

// These throw FabricError where a GPU, the driver or a transport failed; otherwise OutOfMemory or
// std::runtime_error.
void check_cuda(cudaError_t result, const char* call);
void check_nccl(ncclResult_t result, const char* call);

// Of the loaded library, which may be older or newer than the header.
int nccl_version();

// Whatever NCCL gained after 2.18 is looked up, so that the module loads on 2.18. Throws
// Unsupported if the library lacks it.
void* find_nccl_symbol(const char* name);
template <typename... Arguments>
ncclResult_t call_newer_nccl(const char* name, Arguments... arguments) {
  return reinterpret_cast<ncclResult_t (*)(Arguments...)>(find_nccl_symbol(name))(arguments...);
}

// Runs `calls` as one NCCL group. They return their first error, as the group must be closed.
template <typename Calls>
ncclResult_t in_group(Calls calls) {
  const ncclResult_t started = ncclGroupStart();
  if (started != ncclSuccess) return started;
  const ncclResult_t called = calls();
  const ncclResult_t ended = ncclGroupEnd();
  return called != ncclSuccess ? called : ended;
}

template <auto kRelease>
struct Releaser {
  void operator()(auto* handle) const { kRelease(handle); }
};
template <typename Handle, auto kRelease>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<kRelease>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;
using DeviceMemory = Owned<void*, cudaFree>;
using PinnedMemory = Owned<void*, cudaFreeHost>;

// All on the current device.
Stream make_stream();
Event make_event();
DeviceMemory make_device_memory(size_t bytes);
PinnedMemory make_pinned_memory(size_t bytes);

double seconds_between(const Event& start, const Event& stop);

}  // namespace weft::bench
