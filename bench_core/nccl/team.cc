#include "bench_core/nccl/team.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

namespace weft::bench {
namespace {

constexpr int kOldestNccl = 21800;

// What each process tells the others. Only the first one's id counts.
struct Greeting {
  int32_t devices;
  int32_t nccl_version;
  ncclUniqueId id;
};

std::vector<Greeting> exchange_greetings(const Membership& membership) {
  Greeting mine{static_cast<int32_t>(membership.devices.size()), nccl_version()};
  if (mine.nccl_version < kOldestNccl) throw std::runtime_error("Weft needs NCCL 2.18 or later");
  if (membership.process_rank == 0) check_nccl(ncclGetUniqueId(&mine.id), "ncclGetUniqueId");
  if (membership.nodes.size() == 1) return {mine};

  std::vector<Greeting> greetings;
  for (const std::string& bytes :
       membership.all_gather(std::string(reinterpret_cast<const char*>(&mine), sizeof mine))) {
    Greeting theirs{};
    if (bytes.size() == sizeof theirs) std::memcpy(&theirs, bytes.data(), sizeof theirs);
    if (theirs.devices < 1 || theirs.devices > 1024) {
      throw std::runtime_error("the rendezvous returned something other than a peer's greeting");
    }
    if (theirs.nccl_version != mine.nccl_version) {
      throw std::runtime_error(fmt::format("NCCL's version is {} here and {} on a peer",
                                           mine.nccl_version, theirs.nccl_version));
    }
    greetings.push_back(theirs);
  }
  if (greetings.size() != membership.nodes.size()) {
    throw std::runtime_error(fmt::format("{} processes met, but {} were ordered", greetings.size(),
                                         membership.nodes.size()));
  }
  return greetings;
}

}  // namespace

void Gpu::upload(void* to, const void* from, size_t bytes) const {
  std::memcpy(host_note.get(), from, bytes);
  check_cuda(cudaMemcpyAsync(to, host_note.get(), bytes, cudaMemcpyHostToDevice, stream.get()),
             "cudaMemcpyAsync");
}

void Gpu::download_note(size_t bytes) const {
  check_cuda(
      cudaMemcpyAsync(host_note.get(), note.get(), bytes, cudaMemcpyDeviceToHost, stream.get()),
      "cudaMemcpyAsync");
}

Team::Team(const Membership& membership)
    : gpus_(std::make_unique<std::vector<Gpu>>(membership.devices.size())) {
  if (membership.devices.empty()) throw std::invalid_argument("NCCL needs at least one GPU");
  int visible = 0;
  check_cuda(cudaGetDeviceCount(&visible), "cudaGetDeviceCount");
  auto device = membership.devices.begin();
  for (Gpu& gpu : gpus()) {
    gpu.device = *device++;
    if (gpu.device < 0 || gpu.device >= visible) {
      throw std::invalid_argument(
          fmt::format("GPU {} is needed, but this process sees only {}", gpu.device, visible));
    }
    gpu.select();
    gpu.stream = make_stream();
    gpu.note = make_device_memory(Gpu::kNoteBytes);
    gpu.host_note = make_pinned_memory(Gpu::kNoteBytes);
    gpu.scalar = make_device_memory(sizeof(uint64_t));
  }
  connect(membership);
}

void Team::connect(const Membership& membership) {
  const std::vector<Greeting> greetings = exchange_greetings(membership);
  for (int process = 0; process < std::ssize(greetings); ++process) {
    if (process == membership.process_rank) {
      int rank = ranks_;
      for (Gpu& gpu : gpus()) gpu.rank = rank++;
    }
    ranks_ += greetings[process].devices;
  }
  // NCCL writes these as late as the end of the group. After an error they are not to be touched.
  std::vector<ncclComm_t> made(gpus().size());
  auto next = made.begin();
  check_nccl(together([&](const Gpu& gpu) {
               return ncclCommInitRank(&*next++, ranks_, greetings.front().id, gpu.rank);
             }),
             "ncclCommInitRank");
  next = made.begin();
  for (Gpu& gpu : gpus()) gpu.communicator.reset(*next++);
  for (const Gpu& gpu : gpus()) {
    int rank = -1;
    int size = -1;
    check_nccl(ncclCommUserRank(gpu.communicator.get(), &rank), "ncclCommUserRank");
    check_nccl(ncclCommCount(gpu.communicator.get(), &size), "ncclCommCount");
    if (rank != gpu.rank || size != ranks_) {
      throw std::runtime_error(
          fmt::format("NCCL made rank {} of {}, not {} of {}", rank, size, gpu.rank, ranks_));
    }
  }
}

Team::~Team() {
  // An orderly end waits for the peers, which must not hold up the report of an error.
  if (abandoned_ || std::uncaught_exceptions() > 0) {
    [[maybe_unused]] const auto* kept = gpus_.release();
    return;
  }
  for (Gpu& gpu : gpus()) {
    cudaSetDevice(gpu.device);
    for (auto& buffer : gpu.buffers) buffer.reset();
  }
  for (Gpu& gpu : gpus()) gpu.communicator.reset();
}

void Team::wait(bool eagerly) const {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  for (bool busy = true; busy;) {
    busy = false;
    for (const Gpu& gpu : gpus()) {
      const cudaError_t state = cudaStreamQuery(gpu.stream.get());
      if (state != cudaErrorNotReady) check_cuda(state, "work on the GPU");
      busy = busy || state == cudaErrorNotReady;
      // A network error shows only here, while the kernel goes on waiting.
      ncclResult_t error = ncclSuccess;
      check_nccl(ncclCommGetAsyncError(gpu.communicator.get(), &error), "ncclCommGetAsyncError");
      if (error != ncclInProgress) check_nccl(error, "the transfer");
    }
    if (busy && !eagerly && std::chrono::steady_clock::now() - start > 200us) {
      std::this_thread::sleep_for(50us);
    }
  }
}

void Team::queue_barrier() const {
  check_nccl(together([](const Gpu& gpu) {
               return ncclAllReduce(gpu.note.get(), gpu.note.get(), 1, ncclInt64, ncclMax,
                                    gpu.communicator.get(), gpu.stream.get());
             }),
             "ncclAllReduce");
}

void Team::fold(std::span<int64_t> values, Fold how) const {
  if (std::ssize(gpus()) == ranks_) return;  // there is no other process
  while (!values.empty()) {
    const auto part = values.first(std::min(values.size(), Gpu::kNoteBytes / sizeof(int64_t)));
    values = values.subspan(part.size());
    const Gpu& first = gpus().front();
    const std::vector<int64_t> neutral(part.size(), how == Fold::kSum ? 0 : INT64_MIN);
    for (const Gpu& gpu : gpus()) {
      gpu.select();
      gpu.upload(gpu.note.get(), &gpu == &first ? part.data() : neutral.data(), part.size_bytes());
    }
    check_nccl(together([&](const Gpu& gpu) {
                 return ncclAllReduce(gpu.note.get(), gpu.note.get(), part.size(), ncclInt64,
                                      how == Fold::kSum ? ncclSum : ncclMax, gpu.communicator.get(),
                                      gpu.stream.get());
               }),
               "ncclAllReduce");
    first.select();
    first.download_note(part.size_bytes());
    wait();
    std::memcpy(part.data(), first.host_note.get(), part.size_bytes());
  }
}

}  // namespace weft::bench
