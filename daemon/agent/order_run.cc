#include "daemon/agent/order_run.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench_core/sweep/spec.h"
#include "common/nccl_tuning.h"

namespace weft::agent {
namespace {

// How long one rail's message waits for the other rails' to join it.
constexpr Seconds kLinger{0.1};
constexpr const char* kJobCame = "a job holds the node";

Patience patience_for(const OrderRun::Setting& setting, const v1::Task& task, bool on_demand) {
  // CUDA can take half a minute to start on eight GPUs at once; MPI takes milliseconds.
  const bool nccl = setting.inventory.backend() == v1::BACKEND_NCCL;
  const Seconds usual{nccl ? 60 : 8};
  const Seconds start = (setting.start_timeout.count() > 0 ? setting.start_timeout : usual) +
                        Seconds(0.02) * task.process_count();
  const Seconds connect = nccl ? start : start / 2;
  // Left to its own tuning, NCCL connects again whenever a size calls for another algorithm.
  const Seconds overdue = nccl && on_demand ? connect : Seconds(3);
  return {start, connect, overdue, Seconds(on_demand ? 6 * 3600 : 120)};
}

template <typename Parts>
bool is_usable(const Parts& parts, std::uint32_t index) {
  return std::ranges::any_of(
      parts, [&](const auto& part) { return part.index() == index && part.unusable().empty(); });
}

// The agent does not take the controller's word for any of this.
void validate_task(const v1::Task& task, const v1::Inventory& inventory) {
  bench::validate(task.spec());
  for (const auto& [name, value] : task.nccl_tuning()) validate_nccl_tuning(name, value);
  if (task.process_rank() >= task.process_count()) throw std::invalid_argument("no such rank");
  for (const auto gpu : task.gpus()) {
    if (!is_usable(inventory.gpus(), gpu)) {
      throw std::invalid_argument(fmt::format("GPU {} cannot be used", gpu));
    }
  }
  if (task.has_rail() && !is_usable(inventory.rails(), task.rail())) {
    throw std::invalid_argument(fmt::format("rail {} cannot be used", task.rail()));
  }
}

}  // namespace

OrderRun::OrderRun(Setting setting, const v1::Order& order, Owner& owner)
    : setting_(std::move(setting)), owner_(owner), on_demand_(order.on_demand()) {
  for (const v1::Task& task : order.tasks()) {
    (task.process_count() > 1 ? across_nodes_ : within_node_).push_back(task);
  }
}

void OrderRun::begin(std::shared_ptr<node::Lease> lease) {
  lease_ = std::move(lease);
  if (!lease_) stop_all(v1::OUTCOME_GAVE_WAY, kJobCame);
  for (v1::Task& task : take_runnable(across_nodes_)) start_worker({std::move(task)});
  advance();
}

void OrderRun::advance() {
  while (workers_.empty() && !within_node_.empty()) start_worker(take_runnable(within_node_));
  if (!workers_.empty()) return;
  flush();
  owner_.on_order_done();
}

std::deque<v1::Task> OrderRun::take_runnable(std::deque<v1::Task>& queue) {
  std::deque<v1::Task> runnable;
  for (v1::Task& task : std::exchange(queue, {})) {
    if (stopped_) {
      drop(task, stopped_->first, stopped_->second);
    } else if (cancelled_.contains(task.probe())) {
      drop(task, v1::OUTCOME_CANCELLED, "");
    } else {
      runnable.push_back(std::move(task));
    }
  }
  return runnable;
}

void OrderRun::start_worker(std::deque<v1::Task> tasks) {
  if (tasks.empty()) return;
  try {
    for (const v1::Task& task : tasks) validate_task(task, setting_.inventory);
    workers_.emplace_back(
        Worker::Setting{setting_.loop, *lease_, setting_.inventory.backend(), setting_.work_dir,
                        patience_for(setting_, tasks.front(), on_demand_)},
        tasks, static_cast<Worker::Listener&>(*this));
  } catch (const std::exception& error) {
    for (const v1::Task& task : tasks) drop(task, v1::OUTCOME_ERROR, error.what());
  }
}

void OrderRun::deliver(const v1::Gathered& gathered) {
  for (Worker& worker : workers_) {
    if (worker.serves(gathered.probe())) worker.deliver(gathered);
  }
}

void OrderRun::cancel(std::uint64_t probe) {
  cancelled_.insert(probe);
  for (Worker& worker : workers_) {
    if (worker.serves(probe)) worker.stop(v1::OUTCOME_CANCELLED, "");
  }
  // Its report may be ready and held back.
  flush_soon();
}

void OrderRun::give_way_if_needed() {
  if (lease_ && lease_->revoked()) stop_all(v1::OUTCOME_GAVE_WAY, kJobCame);
}

void OrderRun::stop_all(v1::Outcome outcome, const std::string& detail) {
  if (!stopped_) stopped_.emplace(outcome, detail);
  for (Worker& worker : workers_) worker.stop(outcome, detail);
}

void OrderRun::on_contribution(v1::Contribution contribution) {
  outbox_.mutable_contributions()->Add(std::move(contribution));
  if (std::ranges::all_of(workers_, &Worker::waits_for_peers)) return flush();
  flush_soon();
}

void OrderRun::on_row(const v1::Task& task, const v1::Measurement& row) {
  if (!on_demand_ || task.process_rank() != 0) return;
  v1::Row& entry = *outbox_.add_rows();
  entry.set_probe(task.probe());
  *entry.mutable_measurement() = row;
  flush_soon();
}

void OrderRun::on_worker_ended(Worker& worker, std::vector<TaskResult> results,
                               std::deque<v1::Task> not_begun, bool is_stuck) {
  workers_.remove_if([&](const Worker& other) { return &other == &worker; });
  if (is_stuck) stop_all(v1::OUTCOME_ERROR, "a worker cannot be killed");
  give_way_if_needed();
  for (TaskResult& result : results) record(std::move(result));
  within_node_.insert(within_node_.begin(), not_begun.begin(), not_begun.end());
  advance();
}

void OrderRun::drop(const v1::Task& task, v1::Outcome outcome, const std::string& detail) {
  TaskResult result{.task = task};
  result.report.set_probe(task.probe());
  result.report.set_outcome(outcome);
  result.report.set_detail(detail);
  record(std::move(result));
}

void OrderRun::record(TaskResult result) {
  // A job may have been at work for a moment before it was noticed, so even success is void.
  if (lease_ && lease_->revoked()) {
    result.report.set_outcome(v1::OUTCOME_GAVE_WAY);
    result.report.set_detail(kJobCame);
  }
  owner_.on_result(result, on_demand_);
  // Good news can wait for the end of the order, but peers hang until they hear of the bad.
  if (result.report.outcome() != v1::OUTCOME_OK) flush_soon();
  outbox_.mutable_reports()->Add(std::move(result.report));
}

void OrderRun::flush() {
  linger_.cancel();
  if (outbox_.ByteSizeLong() > 0) owner_.send(std::exchange(outbox_, {}));
}

void OrderRun::flush_soon() {
  if (!linger_.pending()) linger_.start(kLinger, [this] { flush(); });
}

}  // namespace weft::agent
