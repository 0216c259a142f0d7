// Loads a controller with many agents. Each has its own connection and speaks the real protocol,
// but starts no worker: its readings come from a model of a fabric with some slow NICs.

#include <fmt/core.h>
#include <grpcpp/channel.h>
#include <grpcpp/completion_queue.h>
#include <sys/resource.h>

#include <deque>
#include <map>
#include <random>

#include "common/channel/channel.h"
#include "common/topology/hostlist.h"
#include "weft/v1/services.grpc.pb.h"

namespace weft {
namespace {

constexpr int kRails = 8;
constexpr double kLineRate = 50e9;
constexpr double kRingRate = 367e9;
constexpr size_t kUniqueIdBytes = 128;

struct Model {
  int nodes;
  int slow_nics;  // rail 0 of nodes spread evenly over the fleet
  std::mt19937 random{1};

  double read(const v1::Task& task) {
    double rate = task.process_count() == 1 ? kRingRate : 0.95 * kLineRate;
    if (task.has_rail() && task.rail() == 0 && slow_nics > 0) {
      for (const std::string& name : expand_hostlist(task.nodes())) {
        if (std::stoi(name.substr(1)) % (nodes / slow_nics) == 0) rate = 0.5 * kLineRate;
      }
    }
    return rate * (1 - std::abs(std::normal_distribution(0.0, 0.01)(random)));
  }
};

v1::AgentMessage hello_of(int index) {
  v1::AgentMessage message;
  message.mutable_hello()->set_protocol(v1::PROTOCOL_CURRENT);
  message.mutable_hello()->set_node(fmt::format("n{}", index));
  message.mutable_hello()->set_switch_name(fmt::format("leaf{}", index / 32));
  message.mutable_hello()->set_instance(index);
  message.mutable_occupancy();
  v1::Inventory& inventory = *message.mutable_inventory();
  inventory.set_backend(v1::BACKEND_NCCL);
  inventory.set_hardware("model");
  for (int rail = 0; rail < kRails; ++rail) {
    v1::Gpu& gpu = *inventory.add_gpus();
    gpu.set_index(rail);
    gpu.set_uuid(fmt::format("GPU-{:028}-{:07}", index, rail));
    v1::Rail& nic = *inventory.add_rails();
    nic.set_index(rail);
    nic.set_name(fmt::format("mlx5_{}", rail));
    nic.set_line_rate(kLineRate);
  }
  return message;
}

class ModelAgent {
 public:
  using Step = std::function<void(bool ok)>;

  ModelAgent(int index, Model& model, grpc::CompletionQueue& queue,
             std::function<std::shared_ptr<grpc::Channel>()> dial)
      : index_(index), model_(model), queue_(queue), dial_(std::move(dial)) {
    connect();
  }

 private:
  void connect() {
    stream_.reset();
    outgoing_.clear();
    tasks_.clear();
    context_ = std::make_unique<grpc::ClientContext>();
    context_->set_wait_for_ready(true);
    stub_ = v1::Agents::NewStub(dial_());
    stream_ = stub_->PrepareAsyncConnect(context_.get(), &queue_);
    stream_->StartCall(&started_);
  }

  void on_started(bool ok) {
    if (!ok) return connect();
    send(hello_of(index_));
    reading_ = true;
    stream_->Read(&incoming_, &read_);
  }

  void on_read(bool ok) {
    reading_ = ok;
    if (!ok) {
      if (outgoing_.empty()) connect();
      return;
    }
    answer();
    stream_->Read(&incoming_, &read_);
  }

  void on_written(bool /*ok*/) {
    outgoing_.pop_front();
    if (!reading_) return connect();
    if (!outgoing_.empty()) stream_->Write(outgoing_.front(), &written_);
  }

  void send(v1::AgentMessage message) {
    outgoing_.push_back(std::move(message));
    if (outgoing_.size() == 1) stream_->Write(outgoing_.front(), &written_);
  }

  // As on NCCL: the unique id, the gate, and then the reports, each for all rails together.
  void answer() {
    for (const v1::Task& task : incoming_.order().tasks()) {
      tasks_[task.probe()] = {task, task.process_count() == 1 ? 0 : 1 + int{task.gated()}};
      if (task.process_count() > 1) contribute(task, false);
    }
    for (const v1::Gathered& gathered : incoming_.gathered()) {
      auto& [task, exchanges_left] = tasks_.at(gathered.probe());
      if (--exchanges_left > 0) contribute(task, true);
    }
    for (const auto probe : incoming_.cancel()) {
      if (tasks_.erase(probe) > 0) report(probe, v1::OUTCOME_CANCELLED);
    }
    if (std::ranges::all_of(tasks_, [](const auto& entry) { return entry.second.second == 0; })) {
      for (const auto& [probe, entry] : std::exchange(tasks_, {})) {
        report(probe, v1::OUTCOME_OK).set_bus_bandwidth(model_.read(entry.first));
      }
    }
    if (reply_.ByteSizeLong() > 0) send(std::exchange(reply_, {}));
  }

  void contribute(const v1::Task& task, bool gate) {
    v1::Contribution& contribution = *reply_.add_contributions();
    contribution.set_probe(task.probe());
    contribution.set_gate(gate);
    if (!gate && task.process_rank() == 0) contribution.set_data(std::string(kUniqueIdBytes, 'x'));
  }

  v1::Report& report(std::uint64_t probe, v1::Outcome outcome) {
    v1::Report& entry = *reply_.add_reports();
    entry.set_probe(probe);
    entry.set_outcome(outcome);
    entry.mutable_facts()->set_network("IB");
    entry.mutable_facts()->set_gpu_direct(true);
    return entry;
  }

  int index_;
  Model& model_;
  grpc::CompletionQueue& queue_;
  std::function<std::shared_ptr<grpc::Channel>()> dial_;
  Step started_ = [this](bool ok) { on_started(ok); };
  Step read_ = [this](bool ok) { on_read(ok); };
  Step written_ = [this](bool ok) { on_written(ok); };

  std::unique_ptr<v1::Agents::Stub> stub_;
  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::AgentMessage, v1::ControllerMessage>> stream_;
  bool reading_ = false;
  v1::ControllerMessage incoming_;
  v1::AgentMessage reply_;
  std::deque<v1::AgentMessage> outgoing_;
  std::map<std::uint64_t, std::pair<v1::Task, int>> tasks_;
};

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() != 5) {
    throw std::invalid_argument("usage: model_agents HOST:PORT CREDENTIALS NODES SLOW_NICS");
  }
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);

  const Address controller = Address::parse(arguments[1], kControllerPort);
  const Security security{.credentials = arguments[2]};
  Model model{std::stoi(arguments[3]), std::stoi(arguments[4])};
  grpc::CompletionQueue queue;
  std::deque<ModelAgent> agents;
  void* step = nullptr;
  bool ok = false;
  for (int index = 0; index < model.nodes; ++index) {
    agents.emplace_back(index, model, queue, [&] { return dial(controller, security); });
    while (queue.AsyncNext(&step, &ok, std::chrono::system_clock::time_point()) ==
           grpc::CompletionQueue::GOT_EVENT) {
      (*static_cast<ModelAgent::Step*>(step))(ok);
    }
  }
  while (queue.Next(&step, &ok)) (*static_cast<ModelAgent::Step*>(step))(ok);
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) {
  try {
    weft::run({argv, argv + argc});
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
