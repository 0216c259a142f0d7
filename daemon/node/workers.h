#pragma once

#include <filesystem>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "daemon/node/local.pb.h"
#include "daemon/node/signs.h"
#include "daemon/node/tripwire.h"

namespace weft::node {

// An idle GPU shows a few MiB in use, and the smallest CUDA context about a hundred.
inline constexpr uint64_t kIdleGpuBytes = 64 << 20;

// What is on one GPU besides our workers.
enum class GpuUse {
  kFree,
  kSettling,  // memory that a worker which has just ended may explain
  kForeignProcess,
  kForeignMemory,
};

// The workers that have been started and are not yet known to be gone. Not thread-safe.
class Workers {
 public:
  // Kills what an earlier agent has left.
  explicit Workers(std::filesystem::path tripwires);

  // `allowed` is asked once the worker's tripwire is in place. Null if it says no.
  std::unique_ptr<Process> start(uint64_t lease, const Command& command,
                                 const std::function<bool()>& allowed);
  void kill(uint64_t lease);
  // Notices which have ended. Call it often while there are any.
  void tend();
  bool empty() const { return workers_.empty() && !inherited_; }
  bool stuck() const;

  // `asked` is when NVML was asked for `gpu`.
  GpuUse judge(const GpuReading& gpu, Clock::time_point asked);

 private:
  struct Worker {
    uint64_t lease = 0;
    std::optional<Tripwire> wire;  // until all of its processes have ended
    pid_t pid = 0;
    UniqueFd exit_fd;
    std::vector<std::string> gpus;
    std::optional<uint32_t> nvml_pid;  // which may be from another PID namespace
    std::optional<Clock::time_point> killed, ended;
    bool stuck = false;  // seen to be so: an agent that cannot look must not accuse its node
  };

  static bool claim(uint32_t pid, std::vector<Worker*>& candidates, Clock::time_point asked);
  void clear_inherited();

  std::filesystem::path tripwires_;
  std::list<Worker> workers_;
  uint64_t started_ = 0;
  bool inherited_ = false;  // an earlier agent's worker does not end
};

}  // namespace weft::node
