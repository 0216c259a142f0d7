#include "bench_core/mpi/host_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <fstream>

#include "bench_core/sweep/backend.h"

namespace weft::bench {
namespace {

// The number after `key` in a file of such lines, or with no key the file's first number.
uint64_t read_number(const std::filesystem::path& path, const std::string& key, uint64_t absent) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  uint64_t value = 0;
  return file >> value ? value : absent;
}

}  // namespace

uint64_t available_memory(const std::filesystem::path& root) {
  uint64_t available = read_number(root / "proc/meminfo", "MemAvailable:", UINT64_MAX >> 10) << 10;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool v2 = line.starts_with("0::");
    if (!v2 && line.find(":memory:") == std::string::npos) continue;
    const auto mount = root / (v2 ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
    for (std::filesystem::path group = line.substr(line.find('/'));; group = group.parent_path()) {
      const auto folder = mount / group.relative_path();
      const uint64_t limit =
          read_number(folder / (v2 ? "memory.max" : "memory.limit_in_bytes"), "", UINT64_MAX);
      const uint64_t used = read_number(folder / "memory.stat", v2 ? "anon" : "total_rss", 0);
      available = std::min(available, limit - std::min(limit, used));
      if (!group.has_relative_path()) break;
    }
  }
  return available;
}

size_t cache_bytes() {
  // Not sysconf, which on some processors adds up caches that no one core can use.
  const std::filesystem::path caches = "/sys/devices/system/cpu/cpu0/cache";
  const uint64_t second_level = read_number(caches / "index2/size", "", 64 << 10);
  return read_number(caches / "index3/size", "", second_level) << 10;
}

std::byte* HostBuffer::at_least(size_t bytes) {
  if (data_ != nullptr && bytes <= size_) return data_;
  release();
  bytes = std::max<size_t>(bytes, 1);
  void* mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw OutOfMemory("the host refused the memory");
  madvise(mapped, bytes, MADV_HUGEPAGE);
  size_ = bytes;
  return data_ = static_cast<std::byte*>(mapped);
}

void HostBuffer::release() {
  if (data_ != nullptr) munmap(data_, size_);
  data_ = nullptr;
}

}  // namespace weft::bench
