#include "daemon/node/tripwire.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "daemon/node/clock.h"
#include "daemon/node/files.h"

namespace weft::node {
namespace {

using namespace std::chrono_literals;

// Lies beside the pipe, and tells a hold which processes to wait for.
struct GroupRecord {
  pid_t group;
  ino_t pid_namespace;
  time_t started;  // seconds since boot
};

struct Arming {
  int reader;
  int record_file;
  GroupRecord record;
};

fs::path record_path(const fs::path& pipe) { return pipe.string() + ".group"; }

ino_t own_pid_namespace() {
  struct stat status{};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

thread_local Arming* arming = nullptr;

// The child arms its own wire, straight after the fork, because the agent could be frozen before
// it came to do so. Only system calls are allowed here.
void arm_in_child() {
  if (arming == nullptr) return;
  arming->record.group = getpid();
  pollfd tripped{.fd = arming->reader, .events = POLLIN};
  if (setpgid(0, 0) != 0 || fcntl(arming->reader, F_SETSIG, SIGKILL) != 0 ||
      fcntl(arming->reader, F_SETOWN, -getpid()) != 0 ||
      fcntl(arming->reader, F_SETFL, O_ASYNC | O_NONBLOCK) != 0 ||
      pwrite(arming->record_file, &arming->record, sizeof(GroupRecord), 0) < 0 ||
      poll(&tripped, 1, 0) != 0) {
    _exit(EXIT_FAILURE);
  }
}

// Whether `pid` has yet to end. Its start time tells it from a later process in a reused group.
bool still_runs(pid_t pid, const GroupRecord& record) {
  constexpr size_t kState = 0, kThreads = 17, kStartTicks = 19;  // counted from after the name
  const std::string stat = read_text(fmt::format("/proc/{}/stat", pid));
  const auto fields = split(stat.substr(stat.rfind(')') + 1), " ");
  int64_t ticks = 0;
  if (fields.size() <= kStartTicks || !absl::SimpleAtoi(fields[kStartTicks], &ticks)) return false;
  const int64_t delay = ticks / sysconf(_SC_CLK_TCK) - record.started;
  const bool ended = (fields[kState] == "Z" || fields[kState] == "X") &&
                     (fields[kThreads] == "1" || fields[kThreads] == "0");
  return !ended && delay >= -1 && delay <= 60;
}

// A worker whose wire has been tripped.
class Tripped {
 public:
  explicit Tripped(const fs::path& pipe)
      : writer_(open(pipe.c_str(), O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC)) {
    if (!writer_ && errno != ENXIO && errno != ENOENT) checked(-1, "cannot open " + pipe.string());
    // A write that fails has found the worker gone.
    if (writer_ && write(writer_.get(), "k", 1) < 0) writer_ = UniqueFd();
    const UniqueFd file(open(record_path(pipe).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (read(file.get(), &record_, sizeof record_) != sizeof record_) record_ = {};
    visible_ = record_.group > 1 && record_.pid_namespace == own_pid_namespace();
  }

  bool runs(std::chrono::nanoseconds waited) {
    // Unarmed, the child can only end. It is waited for unless the agent seems frozen.
    if (record_.group == 0) return waited < 200ms && pipe_is_held();
    if (!visible_) return pipe_is_held();
    if (!listed()) return false;
    if (still_runs(record_.group, record_)) return true;
    // The leader has ended, so the group gains no more members.
    if (!members_) members_ = find_members();
    return std::ranges::any_of(*members_, [&](pid_t pid) { return still_runs(pid, record_); });
  }

  // True until the last of its processes has been reaped.
  bool listed() const { return visible_ && (kill(-record_.group, 0) == 0 || errno == EPERM); }

 private:
  bool pipe_is_held() const {
    pollfd broken{.fd = writer_.get()};
    return writer_ && poll(&broken, 1, 0) == 0;
  }

  std::vector<pid_t> find_members() const {
    std::vector<pid_t> members;
    for (const auto& name : list_names("/proc")) {
      pid_t pid = 0;
      if (absl::SimpleAtoi(name, &pid) && getpgid(pid) == record_.group) members.push_back(pid);
    }
    return members;
  }

  UniqueFd writer_;
  GroupRecord record_{};
  bool visible_ = false;
  std::optional<std::vector<pid_t>> members_;
};

// Writing to the pipe of a worker that has just ended must not end the writer.
class QuietPipes {
 public:
  QuietPipes() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals_, &before_);
  }
  ~QuietPipes() {
    const timespec now{};
    sigtimedwait(&signals_, nullptr, &now);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t signals_{}, before_{};
};

}  // namespace

Tripwire::Tripwire(fs::path pipe) : pipe_(std::move(pipe)) {
  const std::string what = "cannot create " + pipe_.string();
  record_ = UniqueFd(checked(
      open(record_path(pipe_).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), what));
  // A full disk is reported here, where the child could not say why it ended.
  const GroupRecord unarmed{};
  checked(write(record_.get(), &unarmed, sizeof unarmed), what);
  checked(mkfifo(pipe_.c_str(), 0600), what);
  reader_ = UniqueFd(checked(open(pipe_.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), what));
}

Tripwire::~Tripwire() {
  unlink(pipe_.c_str());
  unlink(record_path(pipe_).c_str());
}

std::unique_ptr<Process> Tripwire::start(Command command) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, arm_in_child);
  const UniqueFd reader = std::move(reader_);
  const UniqueFd record = std::move(record_);
  const int last = command.descriptors.empty() ? 0 : command.descriptors.rbegin()->first;
  command.descriptors[std::max(last, STDERR_FILENO) + 1] = reader.get();
  command.own_group = true;

  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  Arming request{reader.get(), record.get(), {0, own_pid_namespace(), now.tv_sec}};
  arming = &request;
  const std::shared_ptr<void> disarm(nullptr, [](void*) { arming = nullptr; });
  return std::make_unique<Process>(command);
}

bool Tripwire::trip() const {
  const QuietPipes quiet;
  return !Tripped(pipe_).runs(0s);
}

bool stop_workers(const fs::path& directory, std::chrono::milliseconds patience) {
  const QuietPipes quiet;
  std::vector<Tripped> workers;
  for (const auto& entry : fs::directory_iterator(directory)) {
    std::error_code gone;
    if (entry.is_fifo(gone)) workers.emplace_back(entry.path());
  }
  const auto start = Clock::now();
  for (Tripped& worker : workers) {
    for (auto waited = Clock::now() - start; worker.runs(waited); waited = Clock::now() - start) {
      if (waited > patience) return false;
      std::this_thread::sleep_for(waited < 50ms ? 250us : 5ms);
    }
  }
  // Ended processes hold nothing, but a check for leftovers would list them until they are
  // reaped, which a frozen agent never does.
  const auto reaped_by = Clock::now() + 10ms;
  while (std::ranges::any_of(workers, &Tripped::listed) && Clock::now() < reaped_by) {
    std::this_thread::sleep_for(250us);
  }
  return true;
}

}  // namespace weft::node
