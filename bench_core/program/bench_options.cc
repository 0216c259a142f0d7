#include "bench_core/program/bench_options.h"

#include <absl/strings/numbers.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "bench_core/flags/sweep_flags.h"
#include "bench_core/flags/values.h"
#include "common/options.h"

namespace weft::bench {
namespace {

void read_nccl_tests_variables(BenchOptions& options) {
  for (const std::string name : {"NCCL_TESTS_SPLIT", "NCCL_TESTS_SPLIT_MASK"}) {
    if (std::getenv(name.c_str()) != nullptr) {
      throw std::invalid_argument(name + " is not supported: start one weft-bench per group");
    }
  }
  const char* least = std::getenv("NCCL_TESTS_MIN_BW");
  double gigabytes = 0;
  if (least != nullptr && !absl::SimpleAtod(least, &gigabytes)) {
    throw std::invalid_argument("NCCL_TESTS_MIN_BW is no number");
  }
  options.table.min_bus_bandwidth = gigabytes * 1e9;
}

}  // namespace

std::optional<BenchOptions> read_bench_options(int argc, const char* const* argv) {
  CLI::App app("Times and verifies collectives on NCCL or MPI: alone, or under mpirun or srun.",
               "weft-bench");
  const SweepFlags flags(app, SweepFlags::kBench);
  BenchOptions options{.backend = default_backend(), .format = Format::kTable};
  app.add_option_function<std::string>(
         "--backend",
         [&](const std::string& name) {
           options.backend =
               parse_choice(name, {"nccl", "mpi"}) == 0 ? v1::BACKEND_NCCL : v1::BACKEND_MPI;
         },
         "[nccl where NVIDIA's driver is present]")
      ->type_name("nccl|mpi");
  bool json = false;
  bool csv = false;
  app.add_flag("--json", json, "Print JSON lines");
  app.add_flag("--csv", csv, "Print CSV");
  app.add_flag("--control", options.control, "Time a copy and a GEMM on each GPU, and no sweep");
  std::string folder;
  Rendezvous& rendezvous = options.rendezvous;
  app.add_option("--rendezvous", folder, "Start NCCL without MPI, through this shared folder")
      ->type_name("DIR");
  app.add_option("--processes", rendezvous.processes, "With --rendezvous: how many there are")
      ->check(CLI::Range(1, 1 << 20));
  app.add_option("--process-rank", rendezvous.process_rank, "With --rendezvous: which this is")
      ->check(CLI::Range(0, 1 << 20));
  if (!parse_options(app, argc, argv)) return std::nullopt;

  if (json && csv) throw std::invalid_argument("choose --json or --csv, not both");
  if (folder.empty() && (rendezvous.processes > 1 || rendezvous.process_rank > 0)) {
    throw std::invalid_argument("--processes and --process-rank need --rendezvous");
  }
  if (options.control && (json || csv)) throw std::invalid_argument("--control prints only text");
  if (json || csv) options.format = json ? Format::kJson : Format::kCsv;
  rendezvous.folder = folder;
  options.spec = flags.spec();
  options.table = flags.table();
  options.gpus = flags.gpus().value_or(1);
  options.timeout_seconds = flags.timeout_seconds();
  if (options.backend == v1::BACKEND_MPI && options.gpus > 1) {
    throw std::invalid_argument("-g has no meaning on the MPI backend, whose ranks are processes");
  }
  read_nccl_tests_variables(options);
  return options;
}

}  // namespace weft::bench
