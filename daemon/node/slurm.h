#pragma once

#include <string>
#include <vector>

#include "daemon/node/options.h"
#include "daemon/node/run_dir.h"

namespace weft::node {

// Reads only local files: any Slurm command would load slurmctld once for each node.
class Slurm {
 public:
  Slurm(const Options& options, const RunDir& run_dir);

  // Why Slurm makes the node busy. `held` tells whether any hold is in place.
  std::vector<std::string> reasons(bool held) const;

 private:
  bool slurmd_runs() const;

  Options options_;
  std::filesystem::path prolog_seen_;
  std::vector<std::filesystem::path> spools_;  // the first that exists is slurmd's
  std::vector<std::filesystem::path> pid_files_;
};

}  // namespace weft::node
