#include "bench_core/program/launch.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <sstream>
#include <thread>

#include "bench_core/flags/values.h"

namespace weft::bench {
namespace {

int number_in(const char* variable, int absent) {
  const char* text = std::getenv(variable);
  if (text == nullptr) return absent;
  try {
    return static_cast<int>(parse_integer(text, 0, INT_MAX));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("{}: {}", variable, error.what()));
  }
}

// An all-gather through one file per process and call.
class FolderExchange {
 public:
  explicit FolderExchange(Rendezvous rendezvous) : rendezvous_(std::move(rendezvous)) {
    std::filesystem::create_directories(rendezvous_.folder);
  }
  FolderExchange(const FolderExchange&) = delete;
  FolderExchange& operator=(const FolderExchange&) = delete;
  ~FolderExchange() {
    std::error_code ignored;
    for (int call = 0; call < calls_; ++call) remove(path(call, rendezvous_.process_rank), ignored);
  }

  std::vector<std::string> all_gather(const std::string& mine) {
    const auto file = path(calls_, rendezvous_.process_rank);
    if (exists(file)) {
      throw std::runtime_error(file.string() + " is from another run: use an empty folder");
    }
    // Renamed, so that nobody reads half of it.
    const auto draft = file.string() + ".draft";
    std::ofstream(draft, std::ios::binary) << mine;
    std::filesystem::rename(draft, file);
    const int call = calls_++;
    std::vector<std::string> all(rendezvous_.processes);
    for (int peer = 0; peer < rendezvous_.processes; ++peer) all[peer] = await(path(call, peer));
    return all;
  }

 private:
  std::filesystem::path path(int call, int process) const {
    return rendezvous_.folder / fmt::format("call{}.process{}", call, process);
  }

  static std::string await(const std::filesystem::path& file) {
    using namespace std::chrono_literals;
    for (const auto end = std::chrono::steady_clock::now() + 120s;
         std::chrono::steady_clock::now() < end; std::this_thread::sleep_for(2ms)) {
      const std::ifstream in(file, std::ios::binary);
      if (in) return (std::ostringstream() << in.rdbuf()).str();
    }
    throw std::runtime_error("no process wrote " + file.string() + " within two minutes");
  }

  Rendezvous rendezvous_;
  int calls_ = 0;
};

}  // namespace

v1::Backend default_backend() {
  return access("/dev/nvidiactl", F_OK) == 0 ? v1::BACKEND_NCCL : v1::BACKEND_MPI;
}

World find_world(v1::Backend backend, const Rendezvous& rendezvous) {
  if (!rendezvous.folder.empty()) {
    if (backend != v1::BACKEND_NCCL) throw std::invalid_argument("--rendezvous needs NCCL");
    if (rendezvous.process_rank >= rendezvous.processes) {
      throw std::invalid_argument("--process-rank must be below --processes");
    }
    const auto exchange = std::make_shared<FolderExchange>(rendezvous);
    return {rendezvous.process_rank, rendezvous.processes,
            [exchange](const std::string& mine) { return exchange->all_gather(mine); }};
  }
  const int launched = number_in("OMPI_COMM_WORLD_SIZE",
                                 number_in("PMI_SIZE", number_in("SLURM_STEP_NUM_TASKS", 0)));
  const bool alone = launched == 1 || (launched == 0 && std::getenv("PMIX_RANK") == nullptr);
  if (backend == v1::BACKEND_NCCL && alone) {
    return {.all_gather = [](const std::string& mine) { return std::vector{mine}; }};
  }
  World world = load_module(v1::BACKEND_MPI).world();
  if (world.size == 1 && launched > 1) {
    throw std::runtime_error(fmt::format(
        "{} processes were launched, but MPI started each on its own; try srun --mpi=pmix",
        launched));
  }
  return world;
}

Membership find_membership(v1::Backend backend, const World& world, int gpus) {
  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, HOST_NAME_MAX);
  Membership membership{backend, world.rank, world.all_gather(host), {}, world.all_gather};
  if (backend == v1::BACKEND_NCCL) {
    const auto earlier =
        std::count(membership.nodes.begin(), membership.nodes.begin() + world.rank, host);
    const int first = number_in("NCCL_TESTS_DEVICE", static_cast<int>(earlier) * gpus);
    for (int i = 0; i < gpus; ++i) membership.devices.push_back(first + i);
  }
  return membership;
}

}  // namespace weft::bench
