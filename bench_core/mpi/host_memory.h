#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace weft::bench {

// What can still be used before the kernel kills for memory, on the host or in a control group.
uint64_t available_memory(const std::filesystem::path& root = "/");

// The size of the largest cache.
size_t cache_bytes();

// Page-aligned memory, in huge pages where the kernel has them: they are several times quicker to
// touch for the first time.
class HostBuffer {
 public:
  HostBuffer() = default;
  HostBuffer(const HostBuffer&) = delete;
  HostBuffer& operator=(const HostBuffer&) = delete;
  ~HostBuffer() { release(); }

  // Drops the contents if it has to grow. Throws OutOfMemory.
  std::byte* at_least(size_t bytes);
  void release();
  std::byte* data() const { return data_; }

 private:
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace weft::bench
