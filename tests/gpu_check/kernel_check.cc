// Checks the kernels against the host's loops over the same pattern, and times them.

#include <fmt/core.h>

#include <stdexcept>

#include "bench_core/nccl/kernels.h"
#include "bench_core/sweep/catalog.h"
#include "bench_core/sweep/host_pattern.h"

namespace weft::bench {
namespace {

constexpr size_t kBytes = 256 << 20;
constexpr size_t kHostBytes = 32 << 20;

void ok(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

// What it allocates lasts as long as the process.
class KernelCheck {
 public:
  KernelCheck() {
    int count = 0;
    ok(cudaGetDeviceCount(&count));
    cudaDeviceProp properties{};
    ok(cudaGetDeviceProperties(&properties, 0));
    fmt::print("GPU: {}, sm_{}{}\n", properties.name, properties.major, properties.minor);
    ok(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    ok(cudaMalloc(&device_, 2 * kBytes));
    ok(cudaMalloc(&found_, sizeof(Mismatches)));
    ok(cudaMallocHost(&host_, kHostBytes));
    ok(cudaMallocHost(&host_found_, sizeof(Mismatches)));
  }

  // The device must write what the host expects and no more, and find what the host spoils.
  bool agrees(const Pattern& pattern, uint64_t count) {
    const size_t width = pattern.format.bytes;
    const size_t bytes = (count + 2) * width;
    auto* host = static_cast<uint8_t*>(host_);
    void* inner = static_cast<uint8_t*>(device_) + width;
    ok(cudaMemsetAsync(device_, 0xa5, bytes, stream_));
    ok(launch_fill(inner, count, pattern, stream_));
    ok(cudaMemcpyAsync(host, device_, bytes, cudaMemcpyDeviceToHost, stream_));
    wait();
    Mismatches on_host;
    verify_host(host + width, count, pattern, 0, on_host);
    if (on_host.count > 0 || host[width - 1] != 0xa5 || host[bytes - width] != 0xa5) return false;
    if (verify(inner, count, pattern).count > 0) return false;

    host[(1 + count / 3) * width] ^= 1;
    host[(1 + count) * width - 1] ^= 2;
    ok(cudaMemcpyAsync(device_, host, bytes, cudaMemcpyHostToDevice, stream_));
    const Mismatches spoilt = verify(inner, count, pattern);
    return spoilt.count == (count > 1 ? 2 : 1) && spoilt.first == 1000 + count / 3;
  }

  void print_speed(const DatatypeInfo& type) {
    const Pattern pattern{type.format, Rule::kSum, 8, kReduced, 1};
    const uint64_t count = kBytes / type.format.bytes;
    const double fill = seconds([&] { return launch_fill(device_, count, pattern, stream_); });
    const double check = seconds([&] {
      return launch_verify(device_, count, pattern, 0, static_cast<Mismatches*>(found_), stream_);
    });
    const double copy = seconds([&] {
      return cudaMemcpyAsync(static_cast<uint8_t*>(device_) + kBytes, device_, kBytes,
                             cudaMemcpyDeviceToDevice, stream_);
    });
    fmt::print("{}: fill runs at {:.2f} and verify at {:.2f} times the speed of a copy\n",
               type.name, copy / fill, copy / check);
  }

 private:
  void wait() const {
    cudaError_t state = cudaErrorNotReady;
    while (state == cudaErrorNotReady) state = cudaStreamQuery(stream_);
    ok(state);
  }

  Mismatches verify(const void* buffer, uint64_t count, const Pattern& pattern) {
    auto* result = new (host_found_) Mismatches;
    ok(cudaMemcpyAsync(found_, result, sizeof *result, cudaMemcpyHostToDevice, stream_));
    ok(launch_verify(buffer, count, pattern, 1000, static_cast<Mismatches*>(found_), stream_));
    ok(cudaMemcpyAsync(result, found_, sizeof *result, cudaMemcpyDeviceToHost, stream_));
    wait();
    return *result;
  }

  // Of the second run.
  template <typename Work>
  double seconds(Work work) {
    cudaEvent_t events[2] = {};
    for (cudaEvent_t& event : events) {
      ok(cudaEventCreate(&event));
      ok(work());
      ok(cudaEventRecord(event, stream_));
    }
    wait();
    float milliseconds = 0;
    ok(cudaEventElapsedTime(&milliseconds, events[0], events[1]));
    return milliseconds * 1e-3;
  }

  cudaStream_t stream_ = nullptr;
  void* device_ = nullptr;
  void* found_ = nullptr;
  void* host_ = nullptr;
  void* host_found_ = nullptr;
};

int check_patterns(KernelCheck& check) {
  int cases = 0;
  int failures = 0;
  for (const DatatypeInfo& type : datatypes()) {
    for (uint32_t rule = 0; rule <= static_cast<uint32_t>(Rule::kMulSum); ++rule) {
      for (const auto& [ranks, rank, count] :
           {std::tuple(1, 0, 1), std::tuple(3, 2, 1500), std::tuple(5, kReduced, 2'100'001),
            std::tuple(16384, 77, 5000), std::tuple(16384, kReduced, 5000)}) {
        const auto seed = static_cast<uint32_t>(++cases);
        const Pattern pattern{type.format, static_cast<Rule>(rule),
                              ranks,       rank,
                              seed,        (uint64_t{seed} << 30) + 37 * uint64_t{seed}};
        if (check.agrees(pattern, count)) continue;
        ++failures;
        fmt::print("differs: {}, rule {}, rank {} of {}\n", type.name, rule, rank, ranks);
      }
    }
  }
  fmt::print("{} of {} patterns agree with the host\n", cases - failures, cases);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft::bench;
  const std::string job = argc == 2 ? argv[1] : "";
  try {
    KernelCheck check;
    if (job == "patterns") return check_patterns(check);
    if (job == "speed") {
      for (const DatatypeInfo& type : datatypes()) check.print_speed(type);
    } else if (job != "present") {
      throw std::invalid_argument("say present, patterns or speed");
    }
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "kernel-check: {}\n", error.what());
    return 1;
  }
}
