#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <ext/stdio_filebuf.h>
#include <iostream>

#include "bench_core/program/bench_options.h"
#include "common/options.h"
#include "common/text.h"
#include "common/unique_fd.h"

namespace weft::bench {
namespace {

void complain(std::string_view text) { std::cerr << "weft-bench: " + printable(text) + '\n'; }

// Neither NCCL nor MPI can be called out of a wait for a missing peer.
void on_timeout(int /*signal*/) {
  constexpr std::string_view kText = "weft-bench: no progress within the time-out (-T)\n";
  [[maybe_unused]] const auto ignored = write(STDERR_FILENO, kText.data(), kText.size());
  _exit(kExitFaulty);
}

int exit_code(const std::exception& error) {
  return dynamic_cast<const FabricError*>(&error) != nullptr ? kExitFaulty : kExitUnknown;
}

std::vector<std::string> header_lines(const BenchOptions& options, const World& world,
                                      const Membership& membership, const Session& session) {
  std::string mine;
  for (const std::string& device : session.devices()) {
    mine += fmt::format("Pid {:6} on {:>10} {}\n", getpid(), membership.nodes[world.rank], device);
  }
  std::vector<std::string> lines = {
      fmt::format("weft-bench {} on {}", version(), session.library()),
      describe_parameters(options.spec, options.gpus), "", "Using devices"};
  int rank = 0;
  for (const std::string& theirs : world.all_gather(mine)) {
    for (size_t start = 0, end = 0; (end = theirs.find('\n', start)) != std::string::npos;
         start = end + 1) {
      lines.push_back(
          fmt::format(" Rank {:2} Group  0 {}", rank++, theirs.substr(start, end - start)));
    }
  }
  return lines;
}

int print_control(Session& session, const std::string& node) {
  for (const v1::GpuControl& gpu : session.control()) {
    std::cout << fmt::format(
        "{} GPU {}: copy {}, GEMM {}\n", printable(node), gpu.index(),
        format_bandwidth(gpu.copy_bandwidth()),
        gpu.gemm_flops() > 0 ? fmt::format("{:.1f} TFLOP/s", gpu.gemm_flops() / 1e12) : "not run");
  }
  return kExitHealthy;
}

// Every process gets the same measurements and so the same exit code, but only the first prints.
int sweep(Session& session, const BenchOptions& options, Writer& writer, bool prints) {
  int code = kExitHealthy;
  double bus_bandwidth_sum = 0;
  size_t measurements = 0;
  const Observer observer{.measured =
                              [&](const v1::Measurement& m) {
                                bus_bandwidth_sum += m.bus_bandwidth();
                                ++measurements;
                                if (m.wrong() > 0) code = kExitFaulty;
                                if (!prints) return;
                                writer.measurement(m);
                                if (m.wrong() > 0) complain(describe_wrong(m));
                              },
                          .alive =
                              [&](double /*expected_seconds*/) {
                                if (options.timeout_seconds > 0) alarm(options.timeout_seconds);
                              },
                          .skipped =
                              [&](const std::string& reason) {
                                if (prints) complain("skipped " + reason);
                              }};
  try {
    session.run(options.spec, observer);
  } catch (const std::invalid_argument& error) {
    if (prints) complain(error.what());
    if (code == kExitHealthy) code = kExitUnknown;
  } catch (const OutOfMemory& error) {
    if (prints) complain(error.what());
    if (code == kExitHealthy) code = kExitUnknown;
  } catch (...) {
    writer.footer();
    throw;
  }
  writer.footer();
  const double least = kMinBandwidthSlack * options.table.min_bus_bandwidth;
  if (bus_bandwidth_sum < least * static_cast<double>(measurements)) {
    if (prints) complain("the mean bus bandwidth is below NCCL_TESTS_MIN_BW");
    return kExitFaulty;
  }
  return code;
}

int run(const BenchOptions& options) {
  if (options.timeout_seconds > 0) std::signal(SIGALRM, on_timeout);
  alarm(options.timeout_seconds);
  // NCCL logs to standard output, which only the table's readers put up with.
  __gnu_cxx::stdio_filebuf<char> results(checked(dup(STDOUT_FILENO), "stdout"), std::ios::out);
  if (options.format != Format::kTable) dup2(STDERR_FILENO, STDOUT_FILENO);
  std::ostream out(&results);

  const World world = find_world(options.backend, options.rendezvous);
  const Membership membership = find_membership(options.backend, world, options.gpus);
  const auto session = Session::join(membership);
  if (options.control) return print_control(*session, membership.nodes[world.rank]);
  const auto writer = make_writer(options.format, out, options.table);
  writer->header(header_lines(options, world, membership, *session));
  const int code = sweep(*session, options, *writer, world.rank == 0);
  if (!out) throw std::runtime_error("cannot write the results");
  return code;
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  try {
    const auto options = weft::bench::read_bench_options(argc, argv);
    return options ? weft::bench::run(*options) : weft::kExitHealthy;
  } catch (const std::exception& error) {
    weft::bench::complain(error.what());
    return weft::bench::exit_code(error);
  }
}
