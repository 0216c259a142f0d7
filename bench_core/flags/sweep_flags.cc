#include "bench_core/flags/sweep_flags.h"

#include <absl/strings/numbers.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <climits>

#include "bench_core/flags/values.h"
#include "bench_core/sweep/spec.h"

namespace weft::bench {
namespace {

constexpr const char* kGroup = "Sweep";
constexpr uint64_t kDefaultMinBytes = 1 << 10;
constexpr uint64_t kDefaultMaxBytes = 256 << 20;
constexpr uint64_t kDefaultStepBytes = 1 << 20;

template <typename Action>
void blaming(const std::string& names, Action action) {
  try {
    action();
  } catch (const std::invalid_argument& error) {
    throw CLI::ValidationError(names, error.what());
  }
}

}  // namespace

SweepFlags::SweepFlags(CLI::App& app, Program program) : app_(app) {
  spec_.set_checks(1);
  spec_.set_placement(program == kBench ? v1::PLACEMENT_BOTH : v1::PLACEMENT_OUT);
  add_sizes();
  add_operations();
  add_timing();
  add_buffers();
  add_launch(program);

  add_integer("-I,--per_iter_timing", "1: add minimum, maximum, p99 and spread to the table", 0, 1,
              [this](int on) { table_.statistics = on != 0; });
  add_integer("-S,--report_timestamps", "1: add the time of day to the table", 0, 1,
              [this](int on) { table_.timestamps = on != 0; });
  refuse("-J,--output_file", "", "use --json and redirect the output");
  refuse("-C,--report_cputime", "0", "the time of the operation is all that is reported");
  refuse("-K,--per_iter_skip", "0", "leave early iterations out with -w");
  refuse("-M,--memory", "0", "NCCL's memory use is not reported");
  refuse("-x,--cta_policy", "", "set NCCL_CTA_POLICY instead");
  refuse("-D,--device_implementation", "0", "only NCCL's own collectives are run");
  refuse("-V,--device_cta_count", "16", "only NCCL's own collectives are run");
}

CLI::Option* SweepFlags::add(const std::string& names, const std::string& type,
                             const std::string& help, const Setter& set) {
  const auto read = [names, set](const CLI::results_t& given) {
    blaming(names, [&] { set(given.empty() ? "" : given.back()); });
    return true;
  };
  return app_.add_option(names, read, help)->type_name(type)->take_last()->group(kGroup);
}

void SweepFlags::add_integer(const std::string& names, const std::string& help, int64_t least,
                             int64_t most, const std::function<void(int)>& set) {
  add(names, "N", help,
      [=](const std::string& text) { set(static_cast<int>(parse_integer(text, least, most))); });
}

void SweepFlags::refuse(const std::string& names, const std::string& harmless,
                        const std::string& reason) {
  add(names, "", "",
      [=](const std::string& text) {
        if (harmless.empty() || text != harmless) {
          throw std::invalid_argument("this flag of nccl-tests is not supported: " + reason);
        }
      })
      ->group("")
      ->configurable(false);
}

void SweepFlags::add_sizes() {
  add("-b,--minbytes", "SIZE", "Smallest size [1K]",
      [this](const std::string& text) { min_bytes_ = parse_size(text); });
  add("-e,--maxbytes", "SIZE", "Largest size [256M]",
      [this](const std::string& text) { max_bytes_ = parse_size(text); });
  add_integer("-f,--stepfactor", "Factor between sizes; 1: use -i [2]", 1, INT_MAX,
              [this](int factor) { spec_.set_step_factor(factor); });
  add("-i,--stepbytes", "SIZE", "Increment between sizes, unless -f is above 1",
      [this](const std::string& text) {
        spec_.set_step_bytes(parse_size(text));
        if (spec_.step_bytes() == 0) throw std::invalid_argument("a step of 0 never ends");
      });
  app_.add_flag("--ladder", probe_, "Climb from 8 bytes until bandwidth levels off, as probes do")
      ->group(kGroup);
}

void SweepFlags::add_operations() {
  const auto add_list = [this](const std::string& names, const std::string& help, auto parse,
                               google::protobuf::RepeatedField<int>* list) {
    const auto read = [=, this](const CLI::results_t& given) {
      blaming(names, [&] {
        const Selection selection = parse(given);
        list->Assign(selection.values.begin(), selection.values.end());
        if (selection.all) spec_.set_skip_unsupported(true);
      });
      return true;
    };
    app_.add_option(names, read, help)->type_name("NAMES")->take_all()->group(kGroup);
  };
  add_list("--collective", "Collectives, with commas, or all [all_reduce]", parse_collectives,
           spec_.mutable_collectives());
  add_list("-d,--datatype", "Types, with commas, or all [float32]", parse_datatypes,
           spec_.mutable_datatypes());
  add_list("-o,--op", "sum, prod, max, min, avg, mulsum or all [sum]", parse_reductions,
           spec_.mutable_reductions());
  add("-r,--root", "N", "Root rank; -1 or all: each in turn [0]", [this](const std::string& text) {
    spec_.set_root(text == "all" ? -1 : static_cast<int>(parse_integer(text, -1, INT_MAX)));
  });
  add("--placement", "out|in|both",
      spec_.placement() == v1::PLACEMENT_BOTH ? "Out of place or in place [both]"
                                              : "Out of place or in place [out]",
      [this](const std::string& text) {
        spec_.set_placement(static_cast<v1::Placement>(parse_choice(text, {"out", "in", "both"})));
      });
  add("--scalar", "host|device", "Where mulsum's scalar is kept [host]",
      [this](const std::string& text) {
        spec_.set_scalar_on_device(parse_choice(text, {"host", "device"}) == 1);
      });
  add("--mpi-op", "builtin|user|both", "MPI's own reduction or a user-defined one [builtin]",
      [this](const std::string& text) {
        spec_.set_mpi_operation(
            static_cast<v1::MpiOperation>(parse_choice(text, {"builtin", "user", "both"})));
      });
  add("-c,--check", "[N]", "Verified operations per size [1]", [this](const std::string& text) {
    const bool bare = text.empty() || text == "true";
    spec_.set_checks(text == "false" ? 0 : parse_integer(bare ? "1" : text, 0, INT_MAX));
  })->expected(0, 1);
}

void SweepFlags::add_timing() {
  add_integer("-n,--iters", "Timed operations per size [until the median is known to 1%]", 1,
              INT_MAX, [this](int n) { spec_.set_iterations(n); });
  add_integer("-w,--warmup_iters", "Untimed operations per size, besides the verified ones", 0,
              INT_MAX, [this](int n) { spec_.set_warmup(n); });
  add("--budget", "SECONDS", "Sampling time per size, without -n [0.01]",
      [this](const std::string& text) {
        double seconds = 0;
        if (!absl::SimpleAtod(text, &seconds) || seconds <= 0) {
          throw std::invalid_argument("'" + text + "' is no number of seconds above 0");
        }
        spec_.set_budget_seconds(seconds);
      });
  add_integer("-m,--agg_iters", "Operations per NCCL group call [1]", 1, INT_MAX,
              [this](int n) { spec_.set_aggregated(n); });
  add_integer("-N,--run_cycles", "Runs over the sizes; endless runs are refused [1]", 1, INT_MAX,
              [this](int n) { spec_.set_cycles(n); });
  add_integer("-G,--cudagraph", "Capture the iterations in a CUDA graph, and launch it N times", 0,
              INT_MAX, [this](int n) { spec_.set_graph_launches(n); });
  add_integer("-z,--blocking", "After each operation, 1: barrier, 2: wait, 3: untimed barrier", 0,
              3, [this](int mode) { spec_.set_blocking(static_cast<v1::Blocking>(mode)); });
  add_integer("-a,--average", "Time of 0: rank 0, 1: the mean, 2: the fastest, 3: the slowest [1]",
              0, 3, [this](int mode) {
                constexpr v1::Average kModes[] = {v1::AVERAGE_RANK_0, v1::AVERAGE_MEAN,
                                                  v1::AVERAGE_MIN, v1::AVERAGE_MAX};
                spec_.set_average(kModes[mode]);
              });
  app_.add_flag_function(
          "--cold", [this](int64_t count) { spec_.set_cold(count > 0); },
          "Evict the cache (L2 on a GPU) before each operation")
      ->group(kGroup);
}

void SweepFlags::add_buffers() {
  add_integer("-R,--local_register", "Register the buffers with NCCL; 2: as symmetric windows", 0,
              2, [this](int mode) { spec_.set_buffers(static_cast<v1::Buffers>(mode)); });
  app_.add_flag("--managed", managed_, "Use CUDA managed memory")->group(kGroup);
  add_integer("-u,--unalign", "Shift the buffers by N elements", 0, INT_MAX,
              [this](int n) { spec_.set_misalignment(n); });
}

void SweepFlags::add_launch(Program program) {
  refuse("-p,--parallel_init", "0", "all GPUs of a process join in one group call");
  refuse("-y,--stream_null", "0", "each GPU has a stream of its own");
  if (program == kCli) {
    refuse("-t,--nthreads", "1", "agents choose the GPUs of a sweep");
    refuse("-g,--ngpus", "1", "agents choose the GPUs of a sweep");
    refuse("-T", "0", "agents end a sweep that has gone silent");
    return;
  }
  refuse("-t,--nthreads", "1", "one thread drives all GPUs of a process, so use -g");
  add_integer("-g,--ngpus", "GPUs per process [1]", 1, 1024, [this](int n) { gpus_ = n; });
  add_integer("-T,--timeout", "Give up after N seconds without progress [never]", 0, INT_MAX,
              [this](int seconds) { timeout_seconds_ = seconds; });
}

v1::SweepSpec SweepFlags::spec() const {
  v1::SweepSpec spec = spec_;
  const v1::SweepSpec probe = probe_spec();
  const uint64_t least = probe_ ? probe.min_bytes() : kDefaultMinBytes;
  const uint64_t most = probe_ ? probe.max_bytes() : kDefaultMaxBytes;
  // A default gives way to the other end of the range.
  spec.set_min_bytes(min_bytes_.value_or(std::min(least, max_bytes_.value_or(most))));
  spec.set_max_bytes(max_bytes_.value_or(std::max(most, spec.min_bytes())));
  if (probe_) {
    if (spec.step_factor() > 0 || spec.step_bytes() > 0) {
      throw std::invalid_argument("--ladder has its own steps, so it excludes -f and -i");
    }
    spec.set_ladder(true);
    if (app_.count("--placement") == 0) spec.set_placement(probe.placement());
  }
  if (spec.step_factor() == 1 && spec.step_bytes() == 0) spec.set_step_bytes(kDefaultStepBytes);
  if (managed_) {
    if (spec.buffers() != v1::BUFFERS_PLAIN) {
      throw std::invalid_argument("NCCL cannot register managed memory: choose -R or --managed");
    }
    spec.set_buffers(v1::BUFFERS_MANAGED);
  }
  validate(spec);
  return spec;
}

TableOptions SweepFlags::table() const {
  TableOptions table = table_;
  table.both_placements = spec().placement() == v1::PLACEMENT_BOTH;
  return table;
}

}  // namespace weft::bench
