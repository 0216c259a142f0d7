#include "daemon/node/hold.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "common/process.h"
#include "daemon/node/hold_files.h"
#include "daemon/node/tripwire.h"

namespace weft::node {
namespace {

constexpr std::chrono::seconds kHoldPatience{4};

// Passes on the signals that ask to stop, so that the hold lasts until the command has.
int run_held(const std::vector<std::string>& arguments) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const UniqueFd received(checked(signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch signals"));

  Command command{.arguments = {"/usr/bin/env", "--"},  // which searches the PATH
                  .environment = current_environment(),
                  .descriptors = {{0, 0}, {1, 1}, {2, 2}},
                  .own_group = false};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  Process child(command);
  std::optional<int> status;
  while (!(status = child.wait(0))) {
    std::array<pollfd, 2> events{{{received.get(), POLLIN}, {child.exit_fd(), POLLIN}}};
    poll(events.data(), events.size(), -1);
    signalfd_siginfo signal{};
    // What comes from the terminal has reached the command too.
    if (events[0].revents != 0 && read(received.get(), &signal, sizeof signal) > 0 &&
        signal.ssi_code != SI_KERNEL) {
      kill(child.pid(), static_cast<int>(signal.ssi_signo));
    }
  }
  return WIFSIGNALED(*status) ? 128 + WTERMSIG(*status) : WEXITSTATUS(*status);
}

}  // namespace

int hold(const std::filesystem::path& run_dir, const std::string& name,
         const std::vector<std::string>& command) {
  const RunDir directory(run_dir, RunDir::User::kHold);
  const HoldFile file(directory, name, !command.empty());
  if (command.empty() && current_environment()["SLURM_SCRIPT_CONTEXT"] == "prolog_slurmd") {
    const UniqueFd seen(
        open(directory.prolog_seen().c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644));
  }
  if (!stop_workers(directory.tripwires(), kHoldPatience)) {
    fmt::print(stderr,
               "weftd: a worker still runs {} s after it was killed: it is probably stuck "
               "in a driver\n",
               kHoldPatience.count());
    return kExitWorkerStuck;
  }
  return command.empty() ? 0 : run_held(command);
}

void release(const std::filesystem::path& run_dir, const std::string& name) {
  HoldFile::remove(RunDir(run_dir, RunDir::User::kHold), name);
}

}  // namespace weft::node
