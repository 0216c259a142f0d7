#include "daemon/node/workers.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>

#include "daemon/node/files.h"

namespace weft::node {
namespace {

constexpr std::chrono::seconds kStuckAfter{4};
// How long NVML may go on showing a worker that has ended.
constexpr std::chrono::seconds kLinger{2};

bool in_host_pid_namespace() {
  constexpr ino_t kInitialPidNamespace = 0xEFFFFFFC;
  struct stat status{};
  return stat("/proc/self/ns/pid", &status) == 0 && status.st_ino == kInitialPidNamespace;
}

}  // namespace

Workers::Workers(fs::path tripwires) : tripwires_(std::move(tripwires)) {
  inherited_ = !stop_workers(tripwires_, std::chrono::seconds(1));
  if (!inherited_) clear_inherited();
}

void Workers::clear_inherited() {
  for (const auto& name : list_names(tripwires_)) unlink((tripwires_ / name).c_str());
  inherited_ = false;
}

std::unique_ptr<Process> Workers::start(uint64_t lease, const Command& command,
                                        const std::function<bool()>& allowed) {
  std::list<Worker> one(1);
  Worker& worker = one.front();
  worker.wire.emplace(tripwires_ / std::to_string(++started_));
  if (!allowed()) return nullptr;
  auto process = worker.wire->start(command);
  worker.lease = lease;
  worker.pid = process->pid();
  worker.exit_fd =
      UniqueFd(checked(fcntl(process->exit_fd(), F_DUPFD_CLOEXEC, 0), "cannot watch a worker"));
  if (command.environment.contains("CUDA_VISIBLE_DEVICES")) {
    worker.gpus = split(command.environment.at("CUDA_VISIBLE_DEVICES"), ",");
  }
  workers_.splice(workers_.end(), one);
  return process;
}

void Workers::kill(uint64_t lease) {
  for (Worker& worker : workers_) {
    if (worker.lease != lease || worker.killed || worker.ended) continue;
    worker.killed = Clock::now();
    // Directly as well, in case its wire has been removed. It has not ended, so the id is its own.
    if (pollfd exited{worker.exit_fd.get(), POLLIN}; poll(&exited, 1, 0) == 0) {
      ::kill(-worker.pid, SIGKILL);
    }
  }
}

void Workers::tend() {
  if (inherited_ && stop_workers(tripwires_, {})) clear_inherited();
  const auto now = Clock::now();
  for (Worker& worker : workers_) {
    pollfd exited{worker.exit_fd.get(), POLLIN};
    if (worker.ended) continue;
    if (checked(poll(&exited, 1, 0), "cannot watch a worker") > 0) {
      if (worker.wire->trip()) {
        worker.ended = now;
        worker.wire.reset();
      } else {
        worker.killed = worker.killed.value_or(now);
      }
    }
    worker.stuck = worker.killed && !worker.ended && now - *worker.killed > kStuckAfter;
  }
  std::erase_if(workers_, [&](const Worker& worker) {
    if (!worker.ended || now - *worker.ended < kLinger) return false;
    // Its owner reaps only a worker that dies promptly.
    siginfo_t ignored{};
    if (worker.killed && *worker.ended - *worker.killed > std::chrono::milliseconds(100)) {
      waitid(P_PIDFD, worker.exit_fd.get(), &ignored, WEXITED | WNOHANG);
    }
    return true;
  });
}

bool Workers::stuck() const { return inherited_ || std::ranges::any_of(workers_, &Worker::stuck); }

// In a container, NVML may give the host's ids, or 0 or 1 for all. Then each running worker
// accounts for one process on its GPUs that is none of the container's own.
bool Workers::claim(uint32_t pid, std::vector<Worker*>& candidates, Clock::time_point asked) {
  static const bool on_host = in_host_pid_namespace();
  const pid_t group = pid > 1 ? getpgid(static_cast<pid_t>(pid)) : -1;
  auto owner = std::ranges::find_if(candidates, [&](const Worker* worker) {
    return worker->nvml_pid == pid || worker->pid == static_cast<pid_t>(pid) ||
           worker->pid == group;
  });
  if (owner == candidates.end() && group < 0 && !on_host) {
    owner = std::ranges::find_if(candidates, [&](const Worker* worker) {
      return !worker->nvml_pid && (!worker->ended || *worker->ended >= asked);
    });
  }
  if (owner == candidates.end()) return false;
  (*owner)->nvml_pid = pid;
  candidates.erase(owner);
  return true;
}

GpuUse Workers::judge(const GpuReading& gpu, Clock::time_point asked) {
  std::vector<Worker*> ours;
  bool running = false;
  for (Worker& worker : workers_) {
    if (std::ranges::count(worker.gpus, gpu.uuid()) == 0) continue;
    ours.push_back(&worker);
    running |= !worker.ended;
  }
  const bool recent = !ours.empty();
  for (const uint32_t pid : gpu.processes()) {
    if (!claim(pid, ours, asked)) return GpuUse::kForeignProcess;
  }
  if (running || gpu.used_bytes() < kIdleGpuBytes) return GpuUse::kFree;
  return recent ? GpuUse::kSettling : GpuUse::kForeignMemory;
}

}  // namespace weft::node
