#include "bench_core/mpi/runtime.h"

#include <fmt/core.h>

#include <numeric>

namespace weft::bench {
namespace {

bool any_call_failed = false;

}  // namespace

void check_mpi(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  any_call_failed = true;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  MPI_Error_string(result, text, &length);
  throw FabricError(fmt::format("{} failed: {}", call, text));
}

std::shared_ptr<MpiRuntime> MpiRuntime::acquire() {
  static std::weak_ptr<MpiRuntime> current;
  std::shared_ptr<MpiRuntime> runtime = current.lock();
  if (!runtime) {
    runtime.reset(new MpiRuntime);
    current = runtime;
  }
  return runtime;
}

MpiRuntime::MpiRuntime() {
  int used = 0;
  MPI_Initialized(&used);
  if (used != 0) throw std::runtime_error("MPI can be started only once in a process");
  if (MPI_Init(nullptr, nullptr) != MPI_SUCCESS) throw std::runtime_error("MPI_Init failed");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
}

MpiRuntime::~MpiRuntime() {
  // Finalising waits for all peers, which after an error may be waiting for this process.
  if (!any_call_failed && std::uncaught_exceptions() == 0) MPI_Finalize();
}

std::vector<std::string> MpiRuntime::all_gather(const std::string& mine) const {
  const int length = static_cast<int>(mine.size());
  std::vector<int> lengths(size_);
  check_mpi(MPI_Allgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD),
            "MPI_Allgather");
  std::vector<int> starts(size_);
  std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
  std::string joined(starts.back() + lengths.back(), '\0');
  check_mpi(MPI_Allgatherv(mine.data(), length, MPI_CHAR, joined.data(), lengths.data(),
                           starts.data(), MPI_CHAR, MPI_COMM_WORLD),
            "MPI_Allgatherv");
  std::vector<std::string> all(size_);
  for (int peer = 0; peer < size_; ++peer) all[peer] = joined.substr(starts[peer], lengths[peer]);
  return all;
}

}  // namespace weft::bench
