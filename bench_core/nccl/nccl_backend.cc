#include <fmt/core.h>

#include <cstring>

#include "bench_core/nccl/control.h"
#include "bench_core/nccl/kernels.h"
#include "bench_core/nccl/timing.h"

namespace weft::bench {
namespace {

std::string describe_device(int device) {
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, device), "cudaGetDeviceProperties");
  return fmt::format("device {:2} [{:04x}:{:02x}:{:02x}] {}", device, properties.pciDomainID,
                     properties.pciBusID, properties.pciDeviceID, properties.name);
}

class NcclBackend final : public Backend {
 public:
  explicit NcclBackend(const Membership& membership) : team_(membership) {
    // Kernels are loaded and peers connected on first use, which belongs to joining: a supervisor
    // has more patience with that than with a measurement.
    for (const Gpu& gpu : team_.gpus()) {
      devices_.push_back(describe_device(gpu.device));
      gpu.select();
      check_cuda(launch_fill(gpu.note.get(), 1, {{NumberFormat::kSigned, 8}, Rule::kCopy, 1, 0, 0},
                             gpu.stream.get()),
                 "the fill kernel");
    }
    team_.queue_barrier();
    team_.wait();
  }

  int ranks() const override { return team_.ranks(); }
  int first_rank() const override { return team_.gpus().front().rank; }
  std::vector<std::string> devices() const override { return devices_; }

  std::string library() const override {
    const int version = nccl_version();
    return fmt::format("NCCL {}.{}.{}", version / 10000, version / 100 % 100, version % 100);
  }

  void allocate(uint64_t bytes, v1::Buffers kind) override {
    // Not guarded: nothing is queued, so too little memory leaves the team sound.
    refuse_if_abandoned();
    for (Gpu& gpu : team_.gpus()) {
      gpu.select();
      for (auto& buffer : gpu.buffers) buffer.reset();
      for (auto& buffer : gpu.buffers) buffer.emplace(bytes, kind, gpu.communicator.get());
    }
  }

  void enroll() override {
    guarded([&] {
      for (const Side side : {kSend, kReceive}) {
        check_nccl(team_.together([&](Gpu& gpu) { return gpu.buffers[side]->enroll(); }),
                   "registering a buffer");
      }
    });
  }

  void fill(const Region& region) override {
    guarded([&] {
      const Gpu& gpu = team_.gpus()[region.local_rank];
      gpu.select();
      check_cuda(launch_fill(gpu.locate(region.start, region.pattern.format), region.count,
                             region.pattern, gpu.stream.get()),
                 "the fill kernel");
    });
  }

  std::vector<Mismatches> verify(std::span<const Region> regions) override {
    std::vector<Mismatches> found(team_.gpus().size());
    guarded([&] {
      for (const Gpu& gpu : team_.gpus()) {
        gpu.select();
        gpu.upload(gpu.note.get(), found.data(), sizeof(Mismatches));
      }
      for (const Region& region : regions) {
        const Gpu& gpu = team_.gpus()[region.local_rank];
        gpu.select();
        check_cuda(launch_verify(gpu.locate(region.start, region.pattern.format), region.count,
                                 region.pattern, region.start.element,
                                 static_cast<Mismatches*>(gpu.note.get()), gpu.stream.get()),
                   "the verify kernel");
      }
      for (const Gpu& gpu : team_.gpus()) {
        gpu.select();
        gpu.download_note(sizeof(Mismatches));
      }
      team_.wait();
    });
    for (size_t local = 0; local < found.size(); ++local) {
      std::memcpy(&found[local], team_.gpus()[local].host_note.get(), sizeof(Mismatches));
    }
    return found;
  }

  std::vector<std::vector<double>> time(const Operation& operation, const Batch& batch) override {
    return guarded([&] { return time_on_gpus(team_, operation, batch); });
  }

  // NCCL connects each algorithm, which the size selects, and each pair of peers on first use.
  double connection_seconds(const Operation& operation) const override {
    if (operation.collective != v1::COLLECTIVE_ALL_REDUCE) return 20;
    return operation.bytes <= 1024 ? 0 : 4;
  }

  void fold(std::span<int64_t> values, Fold how) override {
    guarded([&] { team_.fold(values, how); });
  }

  std::vector<GpuSpeed> control() override {
    return guarded([&] { return control_gpus(team_); });
  }

 private:
  void refuse_if_abandoned() const {
    if (team_.abandoned()) throw std::runtime_error("this NCCL session has already failed");
  }

  template <typename Action>
  std::invoke_result_t<Action> guarded(Action action) {
    refuse_if_abandoned();
    try {
      try {
        return action();
      } catch (const Unsupported&) {
        team_.wait();  // for what was queued before the refusal
        throw;
      }
    } catch (const std::runtime_error&) {
      team_.abandon();
      throw;
    }
  }

  Team team_;
  std::vector<std::string> devices_;
};

std::unique_ptr<Backend> connect_nccl(const Membership& membership) {
  // Otherwise every call would start a thread, and return before its work is on the stream.
  setenv("NCCL_COMM_BLOCKING", "1", 1);
  return std::make_unique<NcclBackend>(membership);
}

}  // namespace
}  // namespace weft::bench

const weft::bench::Module* weft_backend_module() {
  static constexpr weft::bench::Module kModule{weft::bench::connect_nccl, nullptr};
  return &kModule;
}
