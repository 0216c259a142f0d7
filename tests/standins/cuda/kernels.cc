// The stand-in launchers: host loops over the product's pattern, as deferred work on the stream.

#include "bench_core/nccl/kernels.h"

#include "bench_core/sweep/host_pattern.h"
#include "tests/standins/cuda/runtime.h"

namespace weft::bench {
namespace {

cudaError_t launch(const void* buffer, uint64_t count, NumberFormat format, cudaStream_t stream,
                   const std::function<void(std::byte*)>& kernel) {
  if (stream->device != standin::current_device()) return cudaErrorInvalidResourceHandle;
  if (reinterpret_cast<uintptr_t>(buffer) % format.bytes != 0) return cudaErrorMisalignedAddress;
  if (count == 0) return cudaSuccess;
  standin::enqueue(stream, [=](double& /*clock*/, bool) {
    kernel(standin::device_memory(buffer, count * format.bytes, stream->device));
    return true;
  });
  return cudaSuccess;
}

}  // namespace

cudaError_t launch_fill(void* buffer, uint64_t count, const Pattern& pattern, cudaStream_t stream) {
  return launch(buffer, count, pattern.format, stream,
                [=](std::byte* data) { fill_host(data, count, pattern); });
}

cudaError_t launch_verify(const void* buffer, uint64_t count, const Pattern& pattern, uint64_t base,
                          Mismatches* found, cudaStream_t stream) {
  return launch(buffer, count, pattern.format, stream, [=](std::byte* data) {
    void* total = standin::device_memory(found, sizeof *found, stream->device);
    verify_host(data, count, pattern, base, *static_cast<Mismatches*>(total));
  });
}

}  // namespace weft::bench
