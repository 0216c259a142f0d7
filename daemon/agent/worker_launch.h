#pragma once

#include <deque>
#include <filesystem>
#include <memory>

#include "daemon/node/node.h"
#include "weft/v1/task.pb.h"

namespace weft::agent {

// A private folder for one worker's files, removed with them.
class ScratchDir {
 public:
  explicit ScratchDir(const std::filesystem::path& parent);
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;
  ~ScratchDir();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// All that these tasks use.
node::Path path_of(const std::deque<v1::Task>& tasks);

// Throws if it cannot, or if the node has turned busy.
std::unique_ptr<Process> launch_worker(node::Lease& lease, v1::Backend backend,
                                       const std::deque<v1::Task>& tasks,
                                       const std::filesystem::path& scratch, int socket);

// `detail`, followed by the end of what the worker printed.
std::string with_last_words(const std::string& detail, const std::filesystem::path& scratch);

}  // namespace weft::agent
