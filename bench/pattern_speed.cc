// Fill and verify beside memcpy, in one run.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "bench_core/sweep/catalog.h"
#include "bench_core/sweep/host_pattern.h"

namespace {

template <typename Work>
double median_seconds(Work work) {
  std::vector<double> seconds(9);
  for (double& sample : seconds) {
    const auto start = std::chrono::steady_clock::now();
    work();
    sample = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

}  // namespace

int main() {
  using namespace weft::bench;
  fmt::print("{:>8} {:>9} {:>12} {:>12} {:>14}\n", "MiB", "type", "memcpy GB/s", "fill/memcpy",
             "verify/memcpy");
  for (const size_t bytes : {size_t{1} << 20, size_t{16} << 20, size_t{256} << 20}) {
    std::vector<std::byte> buffer(bytes);
    std::vector<std::byte> copy(bytes);
    for (const DatatypeInfo& type : datatypes()) {
      const Pattern pattern{type.format, Rule::kSum, 16384, kReduced, 1};
      const uint64_t count = bytes / type.format.bytes;
      Mismatches found;
      const double fill = median_seconds([&] { fill_host(buffer.data(), count, pattern); });
      const double copying =
          median_seconds([&] { std::memcpy(copy.data(), buffer.data(), bytes); });
      const double verify =
          median_seconds([&] { verify_host(copy.data(), count, pattern, 0, found); });
      if (found.count > 0) return 1;
      fmt::print("{:8} {:>9} {:12.1f} {:12.2f} {:14.2f}\n", bytes >> 20, type.name,
                 static_cast<double>(bytes) / copying / 1e9, copying / fill, copying / verify);
    }
  }
}
