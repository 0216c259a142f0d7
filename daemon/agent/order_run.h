#pragma once

#include <list>
#include <optional>
#include <set>

#include "daemon/agent/worker.h"
#include "weft/v1/agent.pb.h"

namespace weft::agent {

// Carries out one order: a worker for each task that spans nodes, all at once, and then one worker
// for the tasks within the node. The two stages share GPUs, so they must not overlap.
class OrderRun final : private Worker::Listener {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual void send(v1::AgentMessage message) = 0;
    virtual void on_result(const TaskResult& result, bool on_demand) = 0;
    // The last call, which may destroy the run.
    virtual void on_order_done() = 0;
  };

  struct Setting {
    EventLoop& loop;
    v1::Inventory inventory;
    std::filesystem::path work_dir;
    Seconds start_timeout;  // zero for the backend's own
  };

  OrderRun(Setting setting, const v1::Order& order, Owner& owner);

  // With no lease, every task gives way.
  void begin(std::shared_ptr<node::Lease> lease);
  void deliver(const v1::Gathered& gathered);
  void cancel(std::uint64_t probe);
  void give_way_if_needed();
  void stop_all(v1::Outcome outcome, const std::string& detail);

 private:
  void on_contribution(v1::Contribution contribution) override;
  void on_row(const v1::Task& task, const v1::Measurement& row) override;
  void on_worker_ended(Worker& worker, std::vector<TaskResult> results,
                       std::deque<v1::Task> not_begun, bool is_stuck) override;

  void advance();
  std::deque<v1::Task> take_runnable(std::deque<v1::Task>& queue);
  void start_worker(std::deque<v1::Task> tasks);
  void drop(const v1::Task& task, v1::Outcome outcome, const std::string& detail);
  void record(TaskResult result);
  void flush();
  void flush_soon();

  Setting setting_;
  Owner& owner_;
  bool on_demand_;
  std::shared_ptr<node::Lease> lease_;
  std::deque<v1::Task> across_nodes_;  // not yet started
  std::deque<v1::Task> within_node_;   // likewise
  std::list<Worker> workers_;
  std::set<std::uint64_t> cancelled_;
  std::optional<std::pair<v1::Outcome, std::string>> stopped_;
  v1::AgentMessage outbox_;
  EventLoop::Timer linger_{setting_.loop};
};

}  // namespace weft::agent
