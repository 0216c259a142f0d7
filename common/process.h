#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/unique_fd.h"

namespace weft {

using Environment = std::map<std::string, std::string>;

Environment current_environment();
// From "NAME=value" entries that end with a null pointer.
Environment parse_environment(const char* const* entries);

// A program that is installed beside the running one.
std::filesystem::path sibling_program(const std::string& name);

struct Command {
  std::vector<std::string> arguments;  // the first is the program's path
  Environment environment;
  // Child's descriptor -> ours. Standard streams that are not listed get /dev/null, and the child
  // inherits nothing else.
  std::map<int, int> descriptors;
  bool own_group = true;  // so that kill() also reaches the child's children
};

// A child that cannot outlive this object, nor the thread that started it.
class Process {
 public:
  explicit Process(const Command& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  // Kills, and reaps only a child that dies promptly: one stuck in a driver never does.
  ~Process();

  pid_t pid() const { return pid_; }
  // Readable once the child has ended.
  int exit_fd() const { return pidfd_.get(); }
  void kill() const;
  // The wait status, or nothing if the child still runs after the time-out (-1: no time-out).
  // What is left of its group is killed with it.
  std::optional<int> wait(int timeout_ms);
  // By a signal such as SIGSTOP.
  bool is_stopped() const;
  // Whether the child has ended, and so have those of its group that it left to a subreaper.
  // It waits up to `timeout_ms` for each of the two.
  bool gone(int timeout_ms);

 private:
  pid_t pid_;
  bool own_group_;
  UniqueFd pidfd_;
  std::optional<int> status_;
};

// "exited with status 3" or "was killed by SIGSEGV".
std::string describe_exit(int wait_status);

}  // namespace weft
