#pragma once

#include <filesystem>

#include "common/unique_fd.h"

namespace weft::node {

// The directory through which the agent and `weftd hold` meet. No other user can change it.
class RunDir {
 public:
  enum class User { kAgent, kHold };

  // Creates what is missing. Only root's holds may use a directory of another user: the agent's.
  RunDir(std::filesystem::path path, User user);

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path holds() const { return path_ / "holds"; }
  std::filesystem::path tripwires() const { return path_ / "tripwires"; }
  // Exists once a hold has come from Slurm's prolog.
  std::filesystem::path prolog_seen() const { return path_ / "state/prolog-seen"; }
  static std::filesystem::path layout(const std::filesystem::path& run_dir) {
    return run_dir / "state/layout";
  }

  // Keeps other agents out for as long as the result is open.
  UniqueFd lock() const;

 private:
  std::filesystem::path path_;
};

}  // namespace weft::node
