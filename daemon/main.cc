// weftd: the controller, the agent, and the commands that act on an agent's node.

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "common/options.h"
#include "common/text.h"
#include "daemon/admin.h"
#include "daemon/agent/agent.h"
#include "daemon/controller/controller.h"
#include "daemon/node/flags.h"
#include "daemon/node/hold.h"

namespace weft {
namespace {

CLI::App* add_controller(CLI::App& app, controller::Options& options) {
  CLI::App* command = app.add_subcommand("controller", "Plan rounds, diagnose, and answer the CLI");
  command->option_defaults()->always_capture_default();
  command->add_option("--listen", options.listen, "For agents and the CLI")->type_name("HOST:PORT");
  command->add_option("--metrics", options.metrics, "For Prometheus")->type_name("HOST:PORT");
  command->add_option("--data-dir", options.data_dir, "Holds the store")->type_name("DIR");
  command->add_option("--topology", options.topology, "Slurm's topology.conf or topology.yaml")
      ->type_name("FILE");
  add_duration(*command, "--interval", options.interval, "Between routine rounds");
  add_security_flags(*command, options.security,
                     "A folder that Weft fills, or the site's own file [DATA-DIR/credentials]");
  return command;
}

CLI::App* add_agent(CLI::App& app, agent::Options& options) {
  CLI::App* command = app.add_subcommand("agent", "Probe this node when the controller asks");
  command->add_option("--controller", options.controller, "Where the controller listens")
      ->type_name("HOST:PORT")
      ->required();
  command->add_option("--metrics", options.metrics, "For Prometheus")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  command->add_option("--switch", options.switch_name, "This node's leaf, where no file says so")
      ->type_name("NAME");
  add_duration(*command, "--start-timeout", options.start_timeout,
               "For a worker to start, and again to connect [NCCL: 60s, MPI: 8s]");
  add_security_flags(*command, options.security, "An agent's file, from the controller");
  node::add_flags(*command, options.node);
  return command;
}

struct HoldOptions {
  std::string name;
  std::string run_dir = node::kDefaultRunDir;
  std::vector<std::string> command;
};

CLI::App* add_hold_command(CLI::App& app, const char* name, const char* help,
                           HoldOptions& options) {
  CLI::App* command = app.add_subcommand(name, help);
  command->add_option("name", options.name, "The hold's name, such as a job's id")->required();
  command->add_option("--run-dir", options.run_dir, "The agent's")
      ->type_name("DIR")
      ->capture_default_str();
  return command;
}

void start_logging(const std::string& level) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("weftd"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::from_str(level));
  // A peer that hangs up must not end a daemon.
  std::signal(SIGPIPE, SIG_IGN);
}

int run(int argc, char** argv) {
  CLI::App app("Watches the interconnect of a GPU cluster.", "weftd");
  app.require_subcommand(1);
  std::string log_level = "info";
  app.add_option("--log-level", log_level, "Of the log on standard error")
      ->transform(CLI::IsMember({"debug", "info", "warning", "error"}, CLI::ignore_case))
      ->capture_default_str();

  controller::Options controller_options;
  agent::Options agent_options;
  node::Options inventory_options;
  HoldOptions hold_options;
  CLI::App* controller = add_controller(app, controller_options);
  CLI::App* agent = add_agent(app, agent_options);
  bool check_only = false;
  for (CLI::App* daemon : {controller, agent}) {
    daemon->add_flag("--check-config", check_only, "Try the options and their files, and exit")
        ->configurable(false);
  }
  const CLI::App* hold = add_hold_command(
      app, "hold", "Keep probes off this node: until released, or while '-- COMMAND' runs",
      hold_options);
  const CLI::App* release = add_hold_command(app, "release", "End a hold", hold_options);
  CLI::App* inventory = app.add_subcommand("inventory", "Print this node's GPUs and rails");
  node::add_flags(*inventory, inventory_options);
  add_admin_commands(app);

  // What follows "--" is a command's own business, however much it looks like our options.
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  if (!parse_options(app, static_cast<int>(dashes - argv), argv)) return kExitHealthy;
  if (dashes != end) {
    hold_options.command.assign(dashes + 1, end);
    if (!*hold || hold_options.command.empty()) {
      throw std::invalid_argument("'--' belongs in 'weftd hold NAME -- COMMAND' only");
    }
  }

  if (*hold) return node::hold(hold_options.run_dir, hold_options.name, hold_options.command);
  start_logging(log_level);
  if (*release) {
    node::release(hold_options.run_dir, hold_options.name);
  } else if (*controller) {
    (check_only ? controller::validate : controller::run)(controller_options);
  } else if (*agent) {
    (check_only ? agent::validate : agent::run)(agent_options);
  } else if (*inventory) {
    fmt::print("{}", node::render(node::take_inventory(inventory_options)));
  }
  return kExitHealthy;
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  try {
    return weft::run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "weftd: " << weft::printable(error.what()) << '\n';
    return weft::kExitUnknown;
  }
}
