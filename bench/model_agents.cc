// Loads a controller with model nodes, each on a connection of its own.

#include <grpcpp/channel.h>
#include <grpcpp/completion_queue.h>
#include <sys/resource.h>

#include <deque>

#include "bench/model_node.h"
#include "common/channel/channel.h"
#include "weft/v1/services.grpc.pb.h"

namespace weft::model {
namespace {

// Setting up a channel takes milliseconds, in which this thread serves no handshake.
constexpr int kMostFirstDials = 32;
constexpr double kSlowNicLoss = 0.5;

class Agent {
 public:
  using Step = std::function<void(bool ok)>;

  // The channel is kept, so that after a restart of the controller all agents dial at once, paced
  // only by their back-off.
  Agent(Node node, const std::shared_ptr<grpc::Channel>& channel, grpc::CompletionQueue& queue,
        int& newcomers)
      : node_(std::move(node)), stub_(channel), queue_(queue), newcomers_(&newcomers) {
    ++newcomers;
    connect();
  }

 private:
  void connect() {
    stream_.reset();
    outgoing_.clear();
    context_ = std::make_unique<grpc::ClientContext>();
    context_->set_wait_for_ready(true);
    stream_ = stub_.PrepareAsyncConnect(context_.get(), &queue_);
    stream_->StartCall(&started_);
  }

  void on_started(bool ok) {
    if (!ok) return connect();
    send(node_.greet());
    reading_ = true;
    stream_->Read(&incoming_, &read_);
  }

  void on_read(bool ok) {
    reading_ = ok;
    if (!ok) {
      if (outgoing_.empty()) connect();
      return;
    }
    if (newcomers_ != nullptr) --*std::exchange(newcomers_, nullptr);
    send(node_.answer(incoming_));
    stream_->Read(&incoming_, &read_);
  }

  void on_written() {
    outgoing_.pop_front();
    if (!reading_) return connect();
    if (!outgoing_.empty()) stream_->Write(outgoing_.front(), &written_);
  }

  void send(v1::AgentMessage message) {
    if (message.ByteSizeLong() == 0) return;
    outgoing_.push_back(std::move(message));
    if (outgoing_.size() == 1) stream_->Write(outgoing_.front(), &written_);
  }

  Node node_;
  v1::Agents::Stub stub_;
  grpc::CompletionQueue& queue_;
  int* newcomers_;  // null once it has been welcomed
  Step started_ = [this](bool ok) { on_started(ok); };
  Step read_ = [this](bool ok) { on_read(ok); };
  Step written_ = [this](bool /*ok*/) { on_written(); };

  std::unique_ptr<grpc::ClientContext> context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::AgentMessage, v1::ControllerMessage>> stream_;
  bool reading_ = false;
  v1::ControllerMessage incoming_;
  std::deque<v1::AgentMessage> outgoing_;
};

diagnosis::model::Fabric make_fabric(int nodes, int slow_nics) {
  diagnosis::model::Fabric fabric({.nodes = nodes,
                                   .per_leaf = 32,
                                   .rails = 8,
                                   .gpus = 8,
                                   .noise = 0.01,
                                   .states_line_rate = true},
                                  1);
  for (int nic = 0; nic < slow_nics; ++nic) {
    fabric.defects.push_back(
        {v1::PART_NIC, nic * (nodes / slow_nics), nic % fabric.design.rails, kSlowNicLoss});
  }
  return fabric;
}

void run(const std::vector<std::string>& arguments) {
  if (arguments.size() != 5) {
    throw std::invalid_argument("usage: model_agents HOST:PORT CREDENTIALS NODES SLOW_NICS");
  }
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);

  const Address controller = Address::parse(arguments[1], kControllerPort);
  const auto credentials = client_credentials({.credentials = arguments[2]});
  auto fabric = make_fabric(std::stoi(arguments[3]), std::stoi(arguments[4]));
  grpc::CompletionQueue queue;
  std::deque<Agent> agents;
  int newcomers = 0;
  void* step = nullptr;
  bool ok = false;
  while (true) {
    while (newcomers < kMostFirstDials && std::ssize(agents) < fabric.design.nodes) {
      agents.emplace_back(Node(static_cast<int>(agents.size()), fabric),
                          dial(controller, credentials), queue, newcomers);
    }
    if (!queue.Next(&step, &ok)) return;
    (*static_cast<Agent::Step*>(step))(ok);
  }
}

}  // namespace
}  // namespace weft::model

int main(int argc, char** argv) {
  try {
    weft::model::run({argv, argv + argc});
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
