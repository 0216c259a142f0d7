#include "common/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

namespace weft {
namespace {

constexpr int kCannotExecute = 127;
constexpr int kPromptDeathMs = 200;

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (auto& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec in a threaded program, so it may only make system calls.
[[noreturn]] void become(const Command& command, pid_t parent, std::vector<int>& sources,
                         char** arguments, char** environment) {
  if (command.own_group) setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(kCannotExecute);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  // Copies go above the targets first, because one's source can be another's target.
  const int count = static_cast<int>(sources.size());
  for (int& source : sources) {
    source = fcntl(source >= 0 ? source : open("/dev/null", O_RDWR), F_DUPFD, count);
  }
  for (int target = 0; target < count; ++target) dup2(sources[target], target);
  closefrom(count);
  execve(arguments[0], arguments, environment);
  _exit(kCannotExecute);
}

pid_t spawn(const Command& command) {
  checked(access(command.arguments.at(0).c_str(), X_OK), "cannot run " + command.arguments[0]);
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> variables;
  variables.reserve(command.environment.size());
  for (const auto& [name, value] : command.environment) {
    variables.push_back(fmt::format("{}={}", name, value));
  }
  std::vector<int> sources(3, -1);
  for (const auto& [target, source] : command.descriptors) {
    sources.resize(std::max<size_t>(sources.size(), target + 1), -1);
    sources[target] = source;
  }
  auto argument_pointers = c_strings(arguments);
  auto variable_pointers = c_strings(variables);
  const pid_t parent = getpid();
  const pid_t pid = checked(fork(), "cannot start " + arguments[0]);
  if (pid == 0)
    become(command, parent, sources, argument_pointers.data(), variable_pointers.data());
  // Here too, so that the group exists whichever process runs first.
  if (command.own_group) setpgid(pid, pid);
  return pid;
}

}  // namespace

Environment current_environment() { return parse_environment(environ); }

Environment parse_environment(const char* const* entries) {
  Environment environment;
  for (const char* const* entry = entries; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string::npos) environment[text.substr(0, equals)] = text.substr(equals + 1);
  }
  return environment;
}

std::filesystem::path sibling_program(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

Process::Process(const Command& command) : pid_(spawn(command)), own_group_(command.own_group) {
  pidfd_ = UniqueFd(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  if (!pidfd_) {
    const int reason = errno;
    kill();
    waitpid(pid_, nullptr, 0);
    throw std::system_error(reason, std::generic_category(), "cannot watch a child process");
  }
}

Process::~Process() {
  kill();
  gone(kPromptDeathMs);
}

void Process::kill() const {
  // Once the child is reaped, its id may belong to a stranger.
  if (!status_) ::kill(own_group_ ? -pid_ : pid_, SIGKILL);
}

std::optional<int> Process::wait(int timeout_ms) {
  if (status_) return status_;
  pollfd ended{.fd = pidfd_.get(), .events = POLLIN};
  if (TEMP_FAILURE_RETRY(poll(&ended, 1, timeout_ms)) > 0) {
    kill();
    int status = 0;
    waitpid(pid_, &status, 0);
    status_ = status;
  }
  return status_;
}

bool Process::is_stopped() const {
  siginfo_t change{};
  return !status_ && waitid(P_PID, pid_, &change, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
         change.si_pid != 0;
}

bool Process::gone(int timeout_ms) {
  if (!wait(timeout_ms)) return false;
  for (int waited_ms = 0;;) {
    const pid_t reaped = waitpid(-pid_, nullptr, WNOHANG);
    if (reaped < 0) return true;
    if (reaped > 0) continue;
    if (waited_ms++ == timeout_ms) return false;
    poll(nullptr, 0, 1);
  }
}

std::string describe_exit(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    const char* name = sigabbrev_np(WTERMSIG(wait_status));
    return name != nullptr ? fmt::format("was killed by SIG{}", name)
                           : fmt::format("was killed by signal {}", WTERMSIG(wait_status));
  }
  return fmt::format("exited with status {}", WEXITSTATUS(wait_status));
}

}  // namespace weft
