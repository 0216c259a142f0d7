// The stand-in CUDA runtime: memory.

#include <sys/mman.h>

#include <cstring>
#include <map>

#include "tests/standins/cuda/runtime.h"

namespace weft::standin {
namespace {

constexpr double kDefaultMemoryBytes = 16.0 * (1 << 30);
constexpr double kCopyBytesPerSecond = 1e12;
constexpr int kHost = -1;

struct Allocation {
  size_t bytes;
  int device;
  std::byte* contents;
  bool written = false;
};

std::map<const std::byte*, Allocation> allocations;

std::byte* map_memory(size_t bytes, int access) {
  void* mapped = mmap(nullptr, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) misuse("the host has no address space left");
  return static_cast<std::byte*>(mapped);
}

cudaError_t allocate(void** address, size_t bytes, int device, bool host_can_read) {
  size_t free = 0;
  size_t total = 0;
  cudaMemGetInfo(&free, &total);
  if (bytes == 0) return cudaErrorInvalidValue;
  if (device != kHost && bytes > free) return cudaErrorMemoryAllocation;
  std::byte* contents = map_memory(bytes, PROT_READ | PROT_WRITE);
  std::byte* start = host_can_read ? contents : map_memory(bytes, PROT_NONE);
  allocations[start] = {bytes, device, contents};
  *address = start;
  return cudaSuccess;
}

cudaError_t release(void* address, bool on_host) {
  const auto found = allocations.find(static_cast<std::byte*>(address));
  if (address == nullptr) return cudaSuccess;
  if (found == allocations.end() || (found->second.device == kHost) != on_host) {
    misuse("freeing memory that was not allocated in that way");
  }
  finish_all_streams();
  munmap(address, found->second.bytes);
  if (found->second.contents != address) munmap(found->second.contents, found->second.bytes);
  allocations.erase(found);
  return cudaSuccess;
}

Allocation* allocation_of(const void* address, size_t bytes, int device, size_t& offset) {
  auto found = allocations.upper_bound(static_cast<const std::byte*>(address));
  if (found == allocations.begin()) return nullptr;
  --found;
  offset = static_cast<const std::byte*>(address) - found->first;
  const bool inside = found->second.device == device && offset + bytes <= found->second.bytes;
  return inside ? &found->second : nullptr;
}

// Copying memory that was never used would only make the host commit it.
bool is_unused(const void* address, int device) {
  size_t offset = 0;
  const Allocation* allocation = allocation_of(address, 0, device, offset);
  return allocation != nullptr && !allocation->written;
}

}  // namespace

std::byte* find_device_memory(const void* address, size_t bytes, int device) {
  size_t offset = 0;
  const Allocation* allocation = allocation_of(address, bytes, device, offset);
  return allocation == nullptr ? nullptr : allocation->contents + offset;
}

std::byte* device_memory(const void* address, size_t bytes, int device) {
  size_t offset = 0;
  Allocation* allocation = allocation_of(address, bytes, device, offset);
  if (allocation == nullptr) misuse("illegal address: outside this device's allocations");
  allocation->written = true;
  return allocation->contents + offset;
}

}  // namespace weft::standin

using namespace weft::standin;

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = static_cast<size_t>(read_node_number("memory", kDefaultMemoryBytes));
  for (const auto& [start, allocation] : allocations) {
    if (allocation.device == current_device()) *free -= allocation.bytes;
  }
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  return allocate(devPtr, size, current_device(), false);
}

cudaError_t cudaMallocManaged(void** devPtr, size_t size, unsigned /*flags*/) {
  return allocate(devPtr, size, current_device(), true);
}

cudaError_t cudaMallocHost(void** ptr, size_t size) { return allocate(ptr, size, kHost, true); }
cudaError_t cudaFree(void* devPtr) { return release(devPtr, false); }
cudaError_t cudaFreeHost(void* ptr) { return release(ptr, true); }

// The host's side must be pinned: from pageable memory the real call blocks.
cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const int to = kind == cudaMemcpyDeviceToHost ? kHost : stream->device;
  const int from = kind == cudaMemcpyHostToDevice ? kHost : stream->device;
  if (find_device_memory(dst, count, to) == nullptr ||
      find_device_memory(src, count, from) == nullptr) {
    return cudaErrorInvalidValue;
  }
  enqueue(stream, [=](double& clock, bool) {
    if (to == from) {
      clock +=
          static_cast<double>(count) / kCopyBytesPerSecond / fault_of(to).share("slow-compute");
      if (is_unused(src, from) && is_unused(dst, to)) return true;
    }
    std::memcpy(device_memory(dst, count, to), device_memory(src, count, from), count);
    return true;
  });
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* devPtr, int value, size_t count, cudaStream_t stream) {
  if (find_device_memory(devPtr, count, stream->device) == nullptr) return cudaErrorInvalidValue;
  enqueue(stream, [=](double& clock, bool) {
    // Long enough to show in any timing that wrongly includes it.
    clock += 1e-3;
    std::memset(device_memory(devPtr, count, stream->device), value, count);
    return true;
  });
  return cudaSuccess;
}
