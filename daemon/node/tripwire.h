#pragma once

#include <chrono>
#include <filesystem>
#include <memory>

#include "common/process.h"

namespace weft::node {

// A worker's tripwire is a named pipe that it holds open, set so that the kernel kills its process
// group when anyone writes to it. That needs no agent, reaches into other PID namespaces, and
// cannot hit a stranger who has been given a dead worker's id.
//
// The agent lays the wire and then looks for holds; a hold leaves its file and then trips every
// wire. So one of the two always sees the other.
class Tripwire {
 public:
  explicit Tripwire(std::filesystem::path pipe);
  Tripwire(const Tripwire&) = delete;
  Tripwire& operator=(const Tripwire&) = delete;
  ~Tripwire();

  // Once only. If the wire has been tripped, the child ends without running the command.
  std::unique_ptr<Process> start(Command command);
  // Kills the worker. True if every process of its group has ended.
  bool trip() const;

 private:
  std::filesystem::path pipe_;
  UniqueFd reader_;
  UniqueFd record_;
};

// Trips every wire in `directory`. False if a worker's process still runs after `patience`.
bool stop_workers(const std::filesystem::path& directory, std::chrono::milliseconds patience);

}  // namespace weft::node
