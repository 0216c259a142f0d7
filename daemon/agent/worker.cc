#include "daemon/agent/worker.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "common/text.h"
#include "daemon/worker/wire.h"

namespace weft::agent {
namespace {

// A worker beats five times a second, but a driver that pins memory can stall all its threads.
constexpr Seconds kSilenceLimit{5};
constexpr Seconds kPlainlySilent{1};
constexpr Seconds kExitLimit{3};
constexpr Seconds kDeathLimit{5};
constexpr Seconds kRetry{0.001};

bool has_wrong_data(const v1::Measurement& row) { return row.wrong() > 0; }

v1::Report make_report(v1::Outcome outcome, const std::string& detail) {
  v1::Report report;
  report.set_outcome(outcome);
  report.set_detail(detail);
  return report;
}

}  // namespace

Worker::Worker(Setting setting, std::deque<v1::Task> tasks, Listener& listener)
    : setting_(std::move(setting)),
      listener_(listener),
      tasks_(std::move(tasks)),
      path_(path_of(tasks_)),
      scratch_(setting_.work_dir) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  socket_ = UniqueFd(ends[0]);
  const UniqueFd theirs(ends[1]);
  process_ = launch_worker(setting_.lease, setting_.backend, tasks_, scratch_.path(), theirs.get());
  socket_watch_ =
      std::make_unique<EventLoop::Watch>(setting_.loop, socket_.get(), [this] { receive(); });
  exit_watch_ =
      std::make_unique<EventLoop::Watch>(setting_.loop, process_->exit_fd(), [this] { on_exit(); });
  enter(v1::PHASE_LAUNCH);
  expect_heartbeat();
}

bool Worker::serves(std::uint64_t probe) const { return probe == current_probe(); }

// MPI's closing fence comes after the task has ended.
std::uint64_t Worker::current_probe() const {
  return tasks_.empty() || stopped_ ? results_.back().task.probe() : tasks_.front().probe();
}

void Worker::deliver(const v1::Gathered& gathered) {
  if (stopped_ || !std::exchange(waiting_, false)) return;
  met_at_ = steady_now();
  if (phase_ != v1::PHASE_EXIT) enter(v1::PHASE_CONNECT);
  unsent_ += wire::frame(gathered);
  send_pending();
}

void Worker::send_pending() {
  const ssize_t sent =
      send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0 && errno != EAGAIN) return;  // its exit will be noticed
  unsent_.erase(0, std::max<ssize_t>(sent, 0));
  if (!unsent_.empty()) retry_.start(kRetry, [this] { send_pending(); });
}

void Worker::receive() {
  std::array<char, 1 << 14> chunk{};
  ssize_t count = 0;
  while ((count = recv(socket_.get(), chunk.data(), chunk.size(), MSG_DONTWAIT)) > 0) {
    received_.append(chunk.data(), count);
    was_frozen_ |= phase_ != v1::PHASE_LAUNCH && steady_now() - heard_at_ > 2 * kPlainlySilent;
    heard_at_ = steady_now();
  }
  if (count == 0 || errno != EAGAIN) socket_watch_.reset();
  v1::WorkerMessage message;
  while (!stopped_ && wire::unframe(received_, message)) handle(message);
}

void Worker::handle(const v1::WorkerMessage& message) {
  if (message.has_contribution()) {
    v1::Contribution contribution = message.contribution();
    contribution.set_probe(current_probe());
    waiting_ = true;
    if (phase_ != v1::PHASE_EXIT) {
      set_deadline(setting_.patience.start, v1::OUTCOME_ERROR, "its peers did not arrive");
    }
    listener_.on_contribution(std::move(contribution));
  } else if (tasks_.empty()) {
    return;
  } else if (message.has_phase()) {
    enter(message.phase());
  } else if (message.has_measurement()) {
    listener_.on_row(tasks_.front(), rows_.emplace_back(message.measurement()));
  } else if (message.has_task_ended()) {
    if (message.task_ended().outcome() != v1::OUTCOME_OK) {
      return stop(message.task_ended().outcome(),
                  with_last_words(message.task_ended().detail(), scratch_.path()));
    }
    end_task(message.task_ended());
    enter(tasks_.empty() ? v1::PHASE_EXIT : v1::PHASE_LAUNCH);
  } else if (phase_ == v1::PHASE_DATA) {
    // NCCL connects on first use, so the first size may take as long as connecting does.
    const Patience& patience = setting_.patience;
    const Seconds limit = rows_.empty() ? patience.connect : patience.overdue;
    // A beat that was taken just before the phase began can arrive just after.
    if (std::min(Seconds(message.heartbeat()), steady_now() - phase_began_at_) > limit) {
      stop(v1::OUTCOME_HUNG, rows_.empty()
                                 ? "hung in the data phase: start-up passed, but no data arrived"
                                 : fmt::format("hung in the data phase, after {} bytes had passed",
                                               rows_.back().size_bytes()));
    }
  }
}

void Worker::enter(v1::Phase phase) {
  phase_ = phase;
  phase_began_at_ = steady_now();
  const Patience& patience = setting_.patience;
  if (phase == v1::PHASE_LAUNCH) {
    set_deadline(patience.start, v1::OUTCOME_ERROR, "the worker did not start");
  } else if (phase == v1::PHASE_CONNECT) {
    set_deadline(patience.connect, v1::OUTCOME_HUNG,
                 "hung in the connect phase: all ranks started, but did not reach each other");
  } else if (phase == v1::PHASE_DATA) {
    set_deadline(patience.total, v1::OUTCOME_ERROR, "the sweep did not end");
  } else {
    set_deadline(kExitLimit, v1::OUTCOME_OK, "");
  }
}

void Worker::set_deadline(Seconds limit, v1::Outcome outcome, const std::string& what) {
  const Instant due = steady_now() + limit;
  deadline_.start(limit, [=, this] {
    // After the agent itself was frozen, neither the deadline nor what is unread means anything.
    if (steady_now() - due > kPlainlySilent) return stop(v1::OUTCOME_ERROR, "the agent was frozen");
    stop(outcome, fmt::format("{} within {}", what, format_duration(limit.count())));
  });
}

void Worker::expect_heartbeat() {
  silence_.start(heard_at_ + kSilenceLimit - steady_now(), [this] {
    receive();
    if (stopped_) return;
    if (steady_now() - heard_at_ < kSilenceLimit) return expect_heartbeat();
    stop(v1::OUTCOME_ERROR, "the worker process stopped running");
  });
}

void Worker::end_task(const v1::Report& report) {
  TaskResult& result = results_.emplace_back(std::move(tasks_.front()), report, std::move(rows_));
  tasks_.pop_front();
  rows_.clear();
  result.report.set_probe(result.task.probe());
  result.report.set_active_seconds((steady_now() - met_at_).count());
  if (result.rows.empty()) return;
  result.report.set_latency_seconds(result.rows.front().time_seconds());
  result.report.set_bus_bandwidth(result.rows.back().bus_bandwidth());
  result.report.set_starved_ratio(result.rows.back().starved_ratio());
  const auto wrong = std::ranges::find_if(result.rows, has_wrong_data);
  if (wrong != result.rows.end() && report.outcome() < v1::OUTCOME_WRONG_DATA) {
    result.report.set_outcome(v1::OUTCOME_WRONG_DATA);
    result.report.set_detail(
        fmt::format("{} wrong elements at {} bytes", wrong->wrong(), wrong->size_bytes()));
  }
}

void Worker::stop(v1::Outcome outcome, const std::string& detail) {
  if (stopped_) return;
  // Its peers hang if it is frozen, and that must not count against the fabric.
  const bool frozen =
      was_frozen_ || process_->is_stopped() || steady_now() - heard_at_ > kPlainlySilent;
  process_->kill();
  if (!tasks_.empty()) {
    end_task(frozen && outcome < v1::OUTCOME_ERROR
                 ? make_report(v1::OUTCOME_ERROR, "the worker process stopped running")
                 : make_report(outcome, detail));
  }
  stopped_ = true;
  waiting_ = false;
  silence_.cancel();
  socket_watch_.reset();
  deadline_.start(kDeathLimit, [this] { finish(); });
}

void Worker::on_exit() {
  receive();
  exit_watch_.reset();
  const std::string ending = "the worker " + describe_exit(*process_->wait(-1));
  stop(v1::OUTCOME_ERROR, with_last_words(ending, scratch_.path()));
  await_group();
}

void Worker::await_group() {
  if (process_->gone(0)) return finish();
  retry_.start(kRetry, [this] { await_group(); });
}

void Worker::finish() {
  exit_watch_.reset();
  results_.front().report.mutable_facts()->MergeFrom(setting_.lease.facts(path_, scratch_.path()));
  listener_.on_worker_ended(*this, std::move(results_), std::move(tasks_), !process_->gone(0));
}

}  // namespace weft::agent
