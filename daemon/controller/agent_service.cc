#include <spdlog/spdlog.h>

#include <deque>
#include <mutex>

#include "daemon/controller/agent_session.h"
#include "daemon/controller/peer.h"
#include "daemon/controller/services.h"
#include "weft/v1/services.grpc.pb.h"

namespace weft::controller {
namespace {

// gRPC's threads call the reactions, and the loop calls the rest. The callback API needs no thread
// per agent.
class AgentStream final : public grpc::ServerBidiReactor<v1::AgentMessage, v1::ControllerMessage>,
                          public Connection {
 public:
  static AgentStream* open(Core& core, grpc::CallbackServerContext& context) {
    Identity identity;
    std::string refusal;
    try {
      identity = core.admit(peer_certificate(context), Role::kAgent);
    } catch (const std::exception& error) {
      refusal = error.what();
    }
    auto stream = std::make_shared<AgentStream>(core, context, std::move(identity));
    stream->self_ = stream;
    if (refusal.empty()) {
      stream->StartRead(&stream->incoming_);
    } else {
      stream->end(grpc::StatusCode::PERMISSION_DENIED, refusal);
    }
    return stream.get();
  }

  AgentStream(Core& core, grpc::CallbackServerContext& context, Identity identity)
      : loop_(core.loop),
        context_(context),
        session_(core, std::move(identity), peer_host(context)) {}

  void send(v1::ControllerMessage message) override {
    const std::lock_guard lock(mutex_);
    if (finished_) return;
    outgoing_.push_back(std::move(message));
    if (outgoing_.size() == 1) StartWrite(&outgoing_.front());
  }

  void close(const std::string& reason) override {
    end(grpc::StatusCode::FAILED_PRECONDITION, reason);
  }

 private:
  void end(grpc::StatusCode code, const std::string& reason) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(finished_, true)) return;
    // A write to an agent that has stopped reading would hold up an orderly end for ever.
    if (!outgoing_.empty()) context_.TryCancel();
    Finish({code, reason});
  }

  void OnReadDone(bool ok) override {
    if (!ok) return close("the stream has ended");
    // The next read waits for the loop, so an agent cannot outrun it.
    loop_.post([self = self_] { self->handle(self); });
  }

  void handle(const std::shared_ptr<AgentStream>& self) {
    try {
      session_.receive(self, std::exchange(incoming_, {}));
    } catch (const std::invalid_argument& error) {
      spdlog::warn("refused an agent: {}", error.what());
      return close(error.what());
    }
    const std::lock_guard lock(mutex_);
    if (!finished_) StartRead(&incoming_);
  }

  void OnWriteDone(bool ok) override {
    const std::lock_guard lock(mutex_);
    outgoing_.pop_front();
    if (ok && !finished_ && !outgoing_.empty()) StartWrite(&outgoing_.front());
  }

  void OnCancel() override { close("the stream was cancelled"); }

  void OnDone() override {
    loop_.post([self = std::move(self_)] { self->session_.end(self.get()); });
  }

  EventLoop& loop_;
  grpc::CallbackServerContext& context_;  // valid until finished_
  AgentSession session_;
  std::shared_ptr<AgentStream> self_;  // gRPC's share
  v1::AgentMessage incoming_;

  std::mutex mutex_;
  std::deque<v1::ControllerMessage> outgoing_;  // the first is being written
  bool finished_ = false;
};

class AgentService final : public v1::Agents::CallbackService {
 public:
  explicit AgentService(Core& core) : core_(core) {}

  grpc::ServerBidiReactor<v1::AgentMessage, v1::ControllerMessage>* Connect(
      grpc::CallbackServerContext* context) override {
    return AgentStream::open(core_, *context);
  }

 private:
  Core& core_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_agent_service(Core& core) {
  return std::make_unique<AgentService>(core);
}

}  // namespace weft::controller
