#include "client/command_line.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "bench_core/flags/sweep_flags.h"
#include "bench_core/flags/values.h"
#include "bench_core/sweep/spec.h"
#include "client/commands.h"
#include "client/completion.h"
#include "common/text.h"

namespace weft::client {
namespace {

// "2h" and "7d" count back from now. Dates are UTC, as all of Weft's times are.
double parse_moment(const std::string& option, const std::string& typed) {
  const std::string text(absl::StripAsciiWhitespace(typed));
  absl::Time time = absl::Now();
  const auto fits = [&](const char* format) {
    return absl::ParseTime(format, text, &time, nullptr);
  };
  if (const auto ago = parse_duration(text)) {
    time -= absl::Seconds(*ago);
  } else if (!fits("%Y-%m-%d") && !fits("%Y-%m-%d %H:%M") && !fits("%Y-%m-%dT%H:%M") &&
             !fits(absl::RFC3339_full)) {
    throw std::invalid_argument(fmt::format(
        "{}: '{}' is no time; write 2h, 7d, 2027-01-31 or 2027-01-31T12:00:00Z", option, typed));
  }
  return std::max(1.0, absl::ToDoubleSeconds(time - absl::UnixEpoch()));
}

// The program's options, and the command that they choose.
class CommandLine {
 public:
  CommandLine() {
    app_.footer(R"(Examples:
  weft status                           what is known, without a probe
  weft check --nodes 'gpu-[001-016]'    a job is slow on these nodes
  weft check --full --nodes 'leaf[7-8]' accept a rack
  weft compare before.log after.log     did the upgrade cost anything?
'weft COMMAND --help' has more.

Exit codes: 0 healthy, 1 suspect, 2 a finding, a failed sweep or a regression,
3 unknown or an error.)");
    app_.require_subcommand(0, 1);
    app_.add_option("--controller", context_.controller, "Where the controller listens")
        ->type_name("HOST:PORT")
        ->capture_default_str();
    add_security_flags(app_, context_.security, "An operator's or a viewer's file");
    app_.add_flag("--json", context_.json, "Print JSON");
    add_verdicts();
    add_sweep();
    add_records();
    add_upkeep();
  }

  ExitCode run(int argc, char** argv) {
    if (!parse_options(app_, argc, argv)) return kExitHealthy;
    for (const auto& [command, action] : actions_) {
      if (command->parsed()) return action();
    }
    throw std::invalid_argument("name a command, such as 'weft status'; 'weft --help' lists them");
  }

 private:
  CLI::App* add(const std::string& name, const std::string& help, const std::string& examples,
                std::function<ExitCode()> action) {
    CLI::App* command = app_.add_subcommand(name, help);
    command->footer("Examples:\n  " + absl::StrReplaceAll(examples, {{"\n", "\n  "}}) +
                    "\n\n--json, --controller and the other options of 'weft --help' apply too.");
    actions_.emplace_back(command, std::move(action));
    return command;
  }

  CLI::App* with_nodes(CLI::App* command) {
    command->add_option("nodes,--nodes", nodes_, "A host list, a switch's name, or a host file")
        ->type_name("NODES")
        ->check([](const std::string& text) {
          // An empty shell variable must not widen a command to the whole fleet.
          return text.find_first_not_of(" \t,") == std::string::npos ? "the host list is empty"
                                                                     : "";
        });
    return command;
  }

  void add_row_options(CLI::App& command) {
    command.add_flag("--csv", rows_.csv, "Print CSV");
    command.add_flag("--tables", rows_.all_tables, "Print every group's table, however many");
    command.add_option("--html", rows_.html, "Also write a report that stands alone")
        ->type_name("FILE");
  }

  std::string nodes() const { return context_.hostlist(nodes_); }

  void add_verdicts() {
    auto* status = with_nodes(add("status", "Print the verdict, without a probe",
                                  "weft status\nweft status leaf3 --watch", [this] {
                                    return watch_ ? watch_status(context_, nodes(), period_)
                                                  : show_status(context_, nodes());
                                  }));
    status->add_flag("--watch", watch_, "Keep it up to date until Ctrl-C");
    add_duration(*status, "--every", period_, "With --watch: how often to look");

    auto* check =
        with_nodes(add("check", "Probe the free nodes now, and say what is known of the busy ones",
                       "weft check --nodes \"$SLURM_JOB_NODELIST\"\nweft check --full --nodes "
                       "hosts.txt --burn-in 30m",
                       [this] {
                         return full_ ? run_full_check(context_, nodes(), burn_in_)
                                      : run_check(context_, nodes());
                       }));
    check->add_flag("--full", full_, "Also try all that routine rounds leave out");
    add_duration(*check, "--burn-in", burn_in_, "With --full: how long to load the links");

    add("explain", "Print the probes that prove findings", "weft explain\nweft explain 12", [this] {
      return explain(context_, subject_);
    })->add_option("finding", subject_, "A finding's number, or a host list");
  }

  void add_sweep() {
    sweep_ = with_nodes(add("sweep", "Time collectives over sizes, and keep the run",
                            R"(weft sweep --nodes 'gpu-[001-004]' -b 8 -e 1G -f 2
weft sweep --nodes leaf3 --pattern all-pairs --dry-run
weft sweep --pattern leaves --detach --note 'before the upgrade'

Patterns:
  all        one group over all GPUs of the nodes, tuned as for a job
  node       each node's own GPUs
  rails      one group per rail
  pairs      each node with one partner, on each rail
  all-pairs  each node with every other, on each rail
  leaves     pairs within each switch, then between switches at full load
All but 'all' climb the --ladder unless sizes are given.)",
                            [this] { return sweep(); }));
    sweep_
        ->add_option_function<std::string>(
            "--pattern",
            [this](const std::string& name) {
              const std::string dashed = absl::StrReplaceAll(name, {{"_", "-"}});
              request_.set_pattern(static_cast<v1::Pattern>(bench::parse_choice(
                  dashed, {"all", "node", "rails", "pairs", "all-pairs", "leaves"})));
            },
            "Who measures with whom [all]")
        ->type_name("all|node|rails|pairs|all-pairs|leaves");
    sweep_
        ->add_option_function<std::uint32_t>(
            "--rail", [this](std::uint32_t rail) { request_.set_rail(rail); }, "Use this rail only")
        ->type_name("N");
    sweep_
        ->add_option_function<std::vector<std::string>>(
            "--nccl",
            [this](const std::vector<std::string>& settings) {
              for (const std::string& setting : settings) {
                const std::pair<std::string, std::string> parts =
                    absl::StrSplit(setting, absl::MaxSplits('=', 1));
                (*request_.mutable_nccl_tuning())[parts.first] = parts.second;
              }
            },
            "Set one of NCCL's tuning variables, such as NCCL_ALGO=Tree")
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
    sweep_->add_flag("--dry-run", dry_run_, "Print the plan and its likely time, and run nothing");
    sweep_->add_flag("--detach", detached_, "Print the run's number, and leave it running");
    sweep_->add_option("--note", *request_.mutable_note(), "A few words for the history");
    sweep_->add_flag("--force", forced_, "Run on busy nodes too, at the cost of their jobs")
        ->configurable(false);
    add_row_options(*sweep_);
    sweep_flags_.emplace(*sweep_, bench::SweepFlags::kCli);

    add("cancel", "Stop a sweep that runs or waits", "weft cancel\nweft cancel 12",
        [this] { return cancel_sweep(context_, run_); })
        ->add_option("run", run_, "Its number, if there are several")
        ->check(CLI::PositiveNumber.description(""));
  }

  ExitCode sweep() {
    request_.set_forced(forced_);
    request_.set_detached(detached_);
    v1::SweepSpec& spec = *request_.mutable_spec() = sweep_flags_->spec();
    const bool has_sizes =
        sweep_->count("-b") + sweep_->count("-e") + sweep_->count("-f") + sweep_->count("-i") > 0;
    if (!has_sizes && request_.pattern() != v1::PATTERN_ALL &&
        spec.placement() != v1::PLACEMENT_BOTH) {
      spec.set_ladder(true);
      spec.set_min_bytes(bench::probe_spec().min_bytes());
      spec.set_max_bytes(bench::probe_spec().max_bytes());
    }
    request_.set_nodes(nodes());
    rows_.table = sweep_flags_->table();
    return dry_run_ ? show_plan(context_, request_) : run_sweep(context_, request_, rows_);
  }

  void add_records() {
    auto* history = with_nodes(add("history", "List runs and findings, the newest first",
                                   "weft history\nweft history gpu-017 --since 30d", [this] {
                                     v1::HistoryRequest request;
                                     request.set_nodes(nodes());
                                     request.set_limit(limit_);
                                     if (!since_.empty())
                                       request.set_since(parse_moment("--since", since_));
                                     if (!until_.empty())
                                       request.set_until(parse_moment("--until", until_));
                                     return show_history(context_, request);
                                   }));
    history->add_option("--since", since_, "Such as 2h, 7d or 2027-01-31 (UTC)")->type_name("TIME");
    history->add_option("--until", until_, "Likewise")->type_name("TIME");
    history->add_option("--limit", limit_, "How many of each")
        ->check(CLI::Range(1, 10'000))
        ->capture_default_str();

    auto* show = add(
        "show", "Print a stored run, or a file from nccl-tests or from Weft",
        "weft show last --html report.html\nweft show 12 --csv\nkubectl logs nccl-test | weft show",
        [this] {
          if (subject_.empty() && isatty(STDIN_FILENO) != 0) {
            throw std::invalid_argument(
                "name a file or a run ('weft history' lists them), or '-' to paste one");
          }
          return show_results(context_, subject_.empty() ? "-" : subject_, follow_, rows_);
        });
    show->add_option("source", subject_,
                     "A run's number, 'last', a file, or '-' for standard input");
    show->add_flag("--follow", follow_, "Wait for the run to end");
    add_row_options(*show);

    auto* compare = add("compare", "Compare two runs or files, and exit 2 on a regression",
                        "weft compare 12 last\nweft compare vendor.log 14 --tolerance 10", [this] {
                          return compare_results(context_, subject_, second_, tolerance_ / 100);
                        });
    compare->add_option("before", subject_, "A run or a file, as for 'weft show'")->required();
    compare->add_option("after", second_, "Likewise")->required();
    compare->add_option("--tolerance", tolerance_, "The loss of bandwidth that passes, in per cent")
        ->check(CLI::Range(0.0, 99.0))
        ->capture_default_str();
  }

  void add_upkeep() {
    auto* baseline = add("baseline", "Print what probes are expected to read",
                         "weft baseline\nweft baseline accept",
                         [this] { return show_baseline(context_, accept_->parsed()); });
    accept_ = baseline->add_subcommand("accept", "Expect present performance from now on");
    add("topology", "Print a topology file, or the controller's",
        "weft topology /etc/slurm/topology.conf",
        [this] { return show_topology(context_, subject_); })
        ->add_option("file", subject_, "Slurm's topology.conf or topology.yaml");
    with_nodes(add("pause", "Take nodes out of rounds and alerts", "weft pause leaf3",
                   [this] { return set_paused(context_, nodes(), true); }));
    with_nodes(add("resume", "Undo a pause", "weft resume leaf3",
                   [this] { return set_paused(context_, nodes(), false); }));
    with_nodes(add("forget", "Drop nodes that have left the cluster", "weft forget 'old-[01-16]'",
                   [this] { return forget(context_, nodes()); }));
    add("completion", "Print a script that completes commands and options",
        "source <(weft completion bash)",
        [this] {
          context_.view()->script(bash_completion(app_));
          return kExitHealthy;
        })
        ->require_subcommand(1)
        ->add_subcommand("bash", "For bash");
  }

  CLI::App app_{"Shows and checks the interconnect of a GPU cluster.", "weft"};
  std::vector<std::pair<const CLI::App*, std::function<ExitCode()>>> actions_;
  CLI::App* sweep_ = nullptr;
  const CLI::App* accept_ = nullptr;
  std::optional<bench::SweepFlags> sweep_flags_;

  Context context_;
  v1::SweepRequest request_;
  RowOptions rows_;
  std::string nodes_;
  std::string subject_;
  std::string second_;
  std::string since_;
  std::string until_;
  Duration period_{2};
  Duration burn_in_{60};
  double tolerance_ = 5;
  std::uint64_t run_ = 0;
  std::uint32_t limit_ = 20;
  bool watch_ = false;
  bool full_ = false;
  bool dry_run_ = false;
  bool detached_ = false;
  bool forced_ = false;
  bool follow_ = false;
};

}  // namespace

ExitCode run_command_line(int argc, char** argv) { return CommandLine().run(argc, argv); }

}  // namespace weft::client
