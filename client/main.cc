// weft: the operator's command.

#include <CLI/CLI.hpp>

#include "bench_core/flags/sweep_flags.h"
#include "client/commands.h"
#include "common/text.h"

namespace weft::client {
namespace {

CLI::App* with_nodes(CLI::App* command, std::string& nodes) {
  command->add_option("nodes,--nodes", nodes, "A host list, in which a switch stands for its nodes")
      ->type_name("HOSTLIST")
      ->check([](const std::string& text) {
        // An empty shell variable must not widen a command to the whole fleet.
        return text.find_first_not_of(" \t,") == std::string::npos ? "the host list is empty" : "";
      });
  return command;
}

ExitCode run(int argc, char** argv) {
  CLI::App app("Shows and checks the interconnect of a GPU cluster.", "weft");
  app.footer(
      "Exit codes: 0 healthy, 1 suspect, 2 a finding or a failed sweep, 3 unknown or error.");
  app.require_subcommand(1);
  Context context;
  app.add_option("--controller", context.controller, "Where the controller listens")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  add_security_flags(app, context.security, "An operator's or a viewer's file");
  app.add_flag("--json", context.json, "Print JSON");

  std::string nodes;
  std::string subject;
  const auto* status = with_nodes(app.add_subcommand("status", "Print the verdict"), nodes);
  const auto* check =
      with_nodes(app.add_subcommand("check", "Probe now, until the verdict is sure"), nodes);
  auto* why = app.add_subcommand("explain", "Print the probes that prove findings");
  why->add_option("finding", subject, "A finding's number, or a host list");

  v1::SweepRequest request;
  bool forced = false;
  auto* sweep = with_nodes(app.add_subcommand("sweep", "Time a collective over sizes"), nodes);
  sweep->add_option("--pattern", subject, "all: one group over all GPUs of the nodes")
      ->check(CLI::IsMember({"all"}));
  sweep->add_flag("--force", forced, "Run on busy nodes too, at the cost of their jobs")
      ->configurable(false);
  const bench::SweepFlags sweep_flags(*sweep, bench::SweepFlags::kCli);

  auto* baseline = app.add_subcommand("baseline", "Print what probes are expected to read");
  const auto* accept = baseline->add_subcommand("accept", "Expect present performance from now on");
  auto* topology = app.add_subcommand("topology", "Print a topology file, or the controller's");
  topology->add_option("file", subject, "Slurm's topology.conf or topology.yaml");
  const auto* pause =
      with_nodes(app.add_subcommand("pause", "Take nodes out of rounds and alerts"), nodes);
  const auto* resume = with_nodes(app.add_subcommand("resume", "Undo a pause"), nodes);
  with_nodes(app.add_subcommand("forget", "Drop nodes that have left the cluster"), nodes);

  if (!parse_options(app, argc, argv)) return kExitHealthy;
  if (*status) return show_status(context, nodes);
  if (*check) return run_check(context, nodes);
  if (*why) return explain(context, subject);
  if (*baseline) return show_baseline(context, accept->parsed());
  if (*topology) return show_topology(context, subject);
  if (*pause || *resume) return set_paused(context, nodes, pause->parsed());
  if (!*sweep) return forget(context, nodes);
  request.set_nodes(nodes);
  request.set_forced(forced);
  *request.mutable_spec() = sweep_flags.spec();
  return run_sweep(context, request, sweep_flags.table());
}

}  // namespace
}  // namespace weft::client

int main(int argc, char** argv) {
  try {
    return weft::client::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "weft: " << weft::printable(error.what()) << '\n';
    return weft::kExitUnknown;
  }
}
