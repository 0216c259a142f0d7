#include "bench_core/nccl/api.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "bench_core/sweep/backend.h"

namespace weft::bench {

void check_cuda(cudaError_t result, const char* call) {
  if (result == cudaSuccess) return;
  const std::string text = fmt::format("{} failed: {}", call, cudaGetErrorString(result));
  int driver = 0;
  switch (result) {
    case cudaErrorMemoryAllocation:
      throw OutOfMemory(text);
    case cudaErrorInsufficientDriver:
      cudaDriverGetVersion(&driver);
      if (driver == 0) throw std::runtime_error("NVIDIA's driver (libcuda.so.1) cannot be loaded");
      throw std::runtime_error(fmt::format("the driver supports CUDA {}, but Weft was built for {}",
                                           driver / 1000, CUDART_VERSION / 1000));
    case cudaErrorInvalidValue:
    case cudaErrorInvalidDevice:
    case cudaErrorInvalidResourceHandle:
    case cudaErrorDevicesUnavailable:  // a job holds it exclusively
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorJitCompilerNotFound:
    case cudaErrorStubLibrary:
    case cudaErrorNotSupported:
    case cudaErrorNotPermitted:
      throw std::runtime_error(text);
    default:
      throw FabricError(text);
  }
}

void check_nccl(ncclResult_t result, const char* call) {
  if (result == ncclSuccess) return;
  const std::string detail = ncclGetLastError(nullptr);
  const std::string text = fmt::format("{} failed: {}{}{}", call, ncclGetErrorString(result),
                                       detail.empty() ? "" : ": ", detail);
  const auto mentions = [&](const char* words) { return detail.find(words) != std::string::npos; };
  if (mentions("out of memory") || mentions("Failed to CUDA")) throw OutOfMemory(text);
  // NCCL also calls it invalid usage when the network that it was told to use is down.
  const bool misuse = result == ncclInvalidArgument || mentions("/dev/shm") ||
                      (result == ncclInvalidUsage && !mentions("NET") && !mentions("network"));
  if (misuse) throw std::runtime_error(text);
  throw FabricError(text);
}

int nccl_version() {
  int version = 0;
  check_nccl(ncclGetVersion(&version), "ncclGetVersion");
  return version;
}

void* find_nccl_symbol(const char* name) {
  void* symbol = dlsym(RTLD_DEFAULT, name);
  if (symbol == nullptr) throw Unsupported(fmt::format("this NCCL is too old to have {}", name));
  return symbol;
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreate(&event), "cudaEventCreate");
  return Event(event);
}

DeviceMemory make_device_memory(size_t bytes) {
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, bytes), "cudaMalloc");
  return DeviceMemory(memory);
}

PinnedMemory make_pinned_memory(size_t bytes) {
  void* memory = nullptr;
  check_cuda(cudaMallocHost(&memory, bytes), "cudaMallocHost");
  return PinnedMemory(memory);
}

double seconds_between(const Event& start, const Event& stop) {
  float milliseconds = 0;
  check_cuda(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "cudaEventElapsedTime");
  return milliseconds * 1e-3;
}

}  // namespace weft::bench
