#include "daemon/node/flags.h"

#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <array>
#include <climits>

#include "common/options.h"

namespace weft::node {

void add_flags(CLI::App& app, Options& options) {
  if (options.name.empty()) {
    std::array<char, HOST_NAME_MAX + 1> host{};
    gethostname(host.data(), HOST_NAME_MAX);
    options.name.assign(host.data(), strcspn(host.data(), "."));
  }
  const auto path = [&](const char* flag, std::filesystem::path& value, const char* help) {
    return app
        .add_option_function<std::string>(
            flag, [&value](const std::string& text) { value = text; }, help)
        ->type_name("PATH")
        ->default_str(value);
  };
  app.add_option("--node", options.name, "This node's name [the short host name]");
  path("--run-dir", options.run_dir, "Where the agent and `weftd hold` meet");
  app.add_option("--interface", options.interfaces,
                 "An interface to use; without GPUs, each is a rail");
  app.add_option("--rail", options.rails, "A GPU's NICs, as INDEX=PORT[+PORT...] or INDEX=none");
  app.add_flag("--no-rdma", options.no_rdma, "Use TCP although there are RDMA ports");
  app.add_flag("--ignore-gpus", options.ignore_gpus, "Probe with MPI although there are GPUs");
  path("--sysfs", options.sysfs, "sysfs, with dev, etc, proc, run and var beside it")
      ->check(CLI::ExistingDirectory);

  app.add_option("--worker-env", options.worker_env,
                 "A site setting for NCCL, its plugins or MPI, as NAME=VALUE");
  path("--nccl-library", options.nccl_library, "The site's libnccl, or its directory");

  path("--slurm-spool", options.slurm_spool, "slurmd's spool directory, if it is not found");
  app.add_flag("--slurm-prolog-holds", options.slurm_prolog_holds,
               "Slurm's prolog runs `weftd hold`, so do not wait to see it");
  path("--kubelet-socket", options.kubelet_socket,
       "The kubelet's PodResources socket; '' for none");
  app.add_flag("--share-gpus", options.share_gpus,
               "Probe although other processes use the GPUs: for tests only");
  add_duration(app, "--poll-interval", options.poll_interval,
               "Pause between looks at an idle node; by default 2s to 1m, by their cost")
      ->default_str("");
  add_duration(app, "--nvml-timeout", options.nvml_timeout,
               "How long NVML may take to start and answer");
}

}  // namespace weft::node
