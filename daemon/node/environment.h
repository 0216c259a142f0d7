#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/process.h"
#include "daemon/node/options.h"

namespace weft::node {

struct Path;
struct Survey;

// The site's own settings: the agent's environment less its secrets, then --worker-env.
struct Site {
  // Throws if the options make no sense.
  explicit Site(const Options& options);

  // As NCCL would find it, in the environment or its configuration files; empty if unset.
  std::string setting(const std::string& name) const;

  Environment environment;
  Environment settings;               // those that bear on NCCL or MPI, from the files too
  std::vector<std::string> recorded;  // the same, as NAME=VALUE
};

std::filesystem::path nccl_log_file(const std::filesystem::path& scratch);

Environment worker_environment(const Options& options, const Site& site, const Survey& survey,
                               const Path& path, const std::filesystem::path& scratch);

}  // namespace weft::node
