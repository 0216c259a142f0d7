#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <vector>

#include "daemon/agent/worker_launch.h"
#include "daemon/node/node.h"
#include "daemon/runtime/event_loop.h"
#include "weft/v1/task.pb.h"

namespace weft::agent {

// How long a worker may stay in each state before it is killed.
struct Patience {
  Seconds start;    // until it has reached its peers through the controller
  Seconds connect;  // from then until the backend has reached them by itself
  Seconds overdue;  // beyond the time that it expected an operation to take
  Seconds total;
};

struct TaskResult {
  v1::Task task;
  v1::Report report;
  std::vector<v1::Measurement> rows;
};

// Supervises one worker process, which runs tasks in turn until one of them fails.
class Worker {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_contribution(v1::Contribution contribution) = 0;
    virtual void on_row(const v1::Task& task, const v1::Measurement& row) = 0;
    // The last call, which may destroy the worker. It is stuck if SIGKILL did not end it.
    virtual void on_worker_ended(Worker& worker, std::vector<TaskResult> results,
                                 std::deque<v1::Task> not_begun, bool is_stuck) = 0;
  };

  struct Setting {
    EventLoop& loop;
    node::Lease& lease;
    v1::Backend backend;
    std::filesystem::path work_dir;
    Patience patience;
  };

  // Throws if the process cannot be started.
  Worker(Setting setting, std::deque<v1::Task> tasks, Listener& listener);

  bool serves(std::uint64_t probe) const;
  bool waits_for_peers() const { return waiting_; }
  void deliver(const v1::Gathered& gathered);
  // Kills the process. The task in progress, if any, ends with this outcome.
  void stop(v1::Outcome outcome, const std::string& detail);

 private:
  std::uint64_t current_probe() const;
  void receive();
  void handle(const v1::WorkerMessage& message);
  void send_pending();
  void enter(v1::Phase phase);
  void set_deadline(Seconds limit, v1::Outcome outcome, const std::string& what);
  void expect_heartbeat();
  void end_task(const v1::Report& report);
  void on_exit();
  void await_group();
  void finish();

  Setting setting_;
  Listener& listener_;
  std::deque<v1::Task> tasks_;  // the first is in progress
  node::Path path_;
  std::vector<v1::Measurement> rows_;
  std::vector<TaskResult> results_;

  ScratchDir scratch_;
  std::unique_ptr<Process> process_;
  UniqueFd socket_;
  std::string received_;
  std::string unsent_;

  v1::Phase phase_ = v1::PHASE_LAUNCH;
  Instant phase_began_at_;
  bool waiting_ = false;
  bool stopped_ = false;
  bool was_frozen_ = false;  // it or the agent, since its ranks met
  Instant met_at_ = steady_now();
  Instant heard_at_ = steady_now();

  EventLoop::Timer deadline_{setting_.loop};
  EventLoop::Timer silence_{setting_.loop};
  EventLoop::Timer retry_{setting_.loop};
  std::unique_ptr<EventLoop::Watch> socket_watch_;
  std::unique_ptr<EventLoop::Watch> exit_watch_;
};

}  // namespace weft::agent
