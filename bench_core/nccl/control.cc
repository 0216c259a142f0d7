#include "bench_core/nccl/control.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <library_types.h>

#include <algorithm>

#include "bench_core/nccl/kernels.h"

namespace weft::bench {
namespace {

constexpr size_t kCopyBytes = 256 << 20;  // several times any L2 cache
constexpr int kMatrixOrder = 4096;
constexpr size_t kMatrixElements = size_t{kMatrixOrder} * kMatrixOrder;
constexpr NumberFormat kHalf{NumberFormat::kFloat, 2, 10, 0x7bff};
constexpr size_t kRepeats = 7;

// The few calls that a GEMM needs, declared here so that building needs no cuBLAS.
class Cublas {
 public:
  explicit Cublas(cudaStream_t stream) {
    static void* const library =
        dlopen(fmt::format("libcublas.so.{}", CUDART_VERSION / 1000).c_str(), RTLD_NOW);
    library_ = library;
    if (!call("cublasCreate_v2", &handle_)) handle_ = nullptr;
    usable_ = handle_ != nullptr && call("cublasSetStream_v2", handle_, stream);
  }
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas() {
    if (handle_ != nullptr) call("cublasDestroy_v2", handle_);
  }

  // c = a x a' in float16, on the tensor cores. Returns false if it could not be queued.
  bool square(const void* a, void* c) const {
    constexpr int kPlain = 0;
    constexpr int kTransposed = 1;
    constexpr int kCompute32F = 68;
    constexpr int kDefaultAlgorithm = -1;
    constexpr int n = kMatrixOrder;
    const float alpha = 0x1p-20F;  // keeps the sums within float16
    const float beta = 0;
    return usable_ &&
           call("cublasGemmEx", handle_, kTransposed, kPlain, n, n, n, &alpha, a, CUDA_R_16F, n, a,
                CUDA_R_16F, n, &beta, c, CUDA_R_16F, n, kCompute32F, kDefaultAlgorithm);
  }

 private:
  template <typename... Arguments>
  bool call(const char* name, Arguments... arguments) const {
    void* symbol = library_ == nullptr ? nullptr : dlsym(library_, name);
    return symbol != nullptr && reinterpret_cast<int (*)(Arguments...)>(symbol)(arguments...) == 0;
  }

  void* library_;
  void* handle_ = nullptr;
  bool usable_;
};

// The median of a few runs back to back. The first of them only warms up.
template <typename Work>
double median_seconds(const Team& team, const Gpu& gpu, Work queue_work) {
  std::vector<Event> events(kRepeats + 1);
  std::ranges::generate(events, make_event);
  for (const Event& event : events) {
    queue_work();
    check_cuda(cudaEventRecord(event.get(), gpu.stream.get()), "cudaEventRecord");
  }
  team.wait();
  std::vector<double> seconds(kRepeats);
  for (size_t i = 0; i < kRepeats; ++i) seconds[i] = seconds_between(events[i], events[i + 1]);
  std::ranges::sort(seconds);
  return seconds[kRepeats / 2];
}

GpuSpeed control_gpu(const Team& team, const Gpu& gpu) {
  gpu.select();
  cudaStream_t stream = gpu.stream.get();
  const DeviceMemory from = make_device_memory(kCopyBytes);
  const DeviceMemory to = make_device_memory(kCopyBytes);
  GpuSpeed speed{.device = gpu.device};
  speed.copy_bandwidth = kCopyBytes / median_seconds(team, gpu, [&] {
                           check_cuda(cudaMemcpyAsync(to.get(), from.get(), kCopyBytes,
                                                      cudaMemcpyDeviceToDevice, stream),
                                      "cudaMemcpyAsync");
                         });

  const Cublas cublas(stream);
  // Zeros would draw so little power that a throttled GPU would keep up.
  check_cuda(launch_fill(from.get(), kMatrixElements, {kHalf, Rule::kSum, 1, 0, 1}, stream),
             "the fill kernel");
  bool queued = true;
  const double seconds =
      median_seconds(team, gpu, [&] { queued = queued && cublas.square(from.get(), to.get()); });
  if (queued) speed.gemm_flops = 2.0 * kMatrixElements * kMatrixOrder / seconds;
  return speed;
}

}  // namespace

std::vector<GpuSpeed> control_gpus(const Team& team) {
  std::vector<GpuSpeed> speeds;
  for (const Gpu& gpu : team.gpus()) speeds.push_back(control_gpu(team, gpu));
  return speeds;
}

}  // namespace weft::bench
