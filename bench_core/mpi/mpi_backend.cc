#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "bench_core/mpi/collectives.h"
#include "bench_core/sweep/host_pattern.h"

namespace weft::bench {
namespace {

void barrier() { check_mpi(MPI_Barrier(MPI_COMM_WORLD), "MPI_Barrier"); }

class MpiBackend final : public Backend {
 public:
  explicit MpiBackend(const Membership& membership)
      : runtime_(MpiRuntime::acquire()),
        neighbours_(
            std::ranges::count(membership.nodes, membership.nodes[membership.process_rank])) {
    if (runtime_->rank() != membership.process_rank || ranks() != std::ssize(membership.nodes)) {
      throw std::runtime_error(fmt::format("MPI made this process rank {} of {}, not {} of {}",
                                           runtime_->rank(), ranks(), membership.process_rank,
                                           membership.nodes.size()));
    }
  }

  int ranks() const override { return runtime_->size(); }
  int first_rank() const override { return runtime_->rank(); }
  std::vector<std::string> devices() const override { return {"device  0 [0000:00:00] CPU"}; }

  std::string library() const override {
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    MPI_Get_library_version(text, &length);
    const std::string version = text;
    return version.substr(0, version.find_first_of(",\n"));
  }

  void allocate(uint64_t bytes, v1::Buffers /*kind*/) override {
    for (HostBuffer& buffer : buffers_) buffer.release();
    scratch_.release();
    // The kernel grants any amount and kills later. Reductions take about two more buffers' worth
    // of temporary memory.
    const uint64_t share = available_memory() / neighbours_;
    if (4 * bytes > share) {
      throw OutOfMemory(fmt::format(
          "with MPI's own they need {} MiB, and the host has {} MiB free for each of its ranks",
          4 * bytes >> 20, share >> 20));
    }
    for (HostBuffer& buffer : buffers_) buffer.at_least(bytes);
  }

  void fill(const Region& region) override {
    fill_host(locate(region.start, region.pattern.format), region.count, region.pattern);
  }

  std::vector<Mismatches> verify(std::span<const Region> regions) override {
    Mismatches found;
    for (const Region& region : regions) {
      verify_host(locate(region.start, region.pattern.format), region.count, region.pattern,
                  region.start.element, found);
    }
    return {found};
  }

  std::vector<std::vector<double>> time(const Operation& operation, const Batch& batch) override {
    using Clock = std::chrono::steady_clock;
    const Operands& operands = operation.operands.front();
    MpiCall call(operation, *runtime_, locate(operands.input, operation.format),
                 locate(operands.result, operation.format), scratch_);
    std::vector<double> seconds(batch.samples);
    auto start = Clock::now();
    for (double& sample : seconds) {
      if (batch.isolated()) {
        if (batch.cold) evict_cache();
        barrier();
        start = Clock::now();
      }
      for (uint32_t i = 0; i < batch.iterations; ++i) {
        call.run();
        if (batch.blocking == v1::BLOCKING_BARRIER) barrier();
      }
      // Where data flows one way, a sender returns as soon as its buffers have taken it.
      if (operation.root >= 0 && batch.blocking != v1::BLOCKING_BARRIER) barrier();
      const auto end = Clock::now();
      sample = std::chrono::duration<double>(end - start).count();
      start = end;
    }
    return {seconds};
  }

  void fold(std::span<int64_t> values, Fold how) override {
    check_mpi(MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()),
                            MPI_INT64_T, how == Fold::kSum ? MPI_SUM : MPI_MAX, MPI_COMM_WORLD),
              "MPI_Allreduce");
  }

 private:
  std::byte* locate(Address address, NumberFormat format) const {
    return buffers_[address.side].data() + address.element * format.bytes;
  }

  // Not memset, which bypasses the cache at this size.
  void evict_cache() {
    constexpr size_t kLine = 64;
    const size_t bytes = 2 * cache_bytes();
    std::byte* junk = junk_.at_least(bytes);
    for (size_t i = 0; i < bytes; i += kLine) junk[i] = ~junk[i];
  }

  std::shared_ptr<MpiRuntime> runtime_;
  uint64_t neighbours_;  // processes on this node
  std::array<HostBuffer, 2> buffers_;
  HostBuffer scratch_;
  HostBuffer junk_;
};

std::unique_ptr<Backend> connect_mpi(const Membership& membership) {
  return std::make_unique<MpiBackend>(membership);
}

World mpi_world() {
  const auto runtime = MpiRuntime::acquire();
  return {runtime->rank(), runtime->size(),
          [runtime](const std::string& mine) { return runtime->all_gather(mine); }};
}

}  // namespace
}  // namespace weft::bench

const weft::bench::Module* weft_backend_module() {
  static constexpr weft::bench::Module kModule{weft::bench::connect_mpi, weft::bench::mpi_world};
  return &kModule;
}
