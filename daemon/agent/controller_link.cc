#include "daemon/agent/controller_link.h"

#include <grpcpp/channel.h>

#include <condition_variable>
#include <deque>
#include <random>
#include <thread>

#include "common/channel/channel.h"
#include "weft/v1/services.grpc.pb.h"

namespace weft::agent {
namespace {

constexpr Seconds kFirstBackoff{0.2};
constexpr Seconds kLongestBackoff{10};
constexpr double kBackoffGrowth = 1.5;

using Stream = grpc::ClientReaderWriter<v1::AgentMessage, v1::ControllerMessage>;

}  // namespace

// gRPC's blocking API takes a thread each way, and unlike its callback API wakes for nothing else.
class ControllerLink::Dialler {
 public:
  Dialler(EventLoop& loop, Address controller, Security security, Handlers handlers)
      : loop_(loop),
        controller_(std::move(controller)),
        security_(std::move(security)),
        handlers_(std::move(handlers)),
        thread_([this](const std::stop_token& stop) { keep_dialling(stop); }) {}

  void send(v1::AgentMessage message) {
    const std::lock_guard lock(mutex_);
    if (accepting_ == call_number_) outgoing_.push_back(std::move(message));
    changed_.notify_all();
  }

 private:
  void keep_dialling(const std::stop_token& stop) {
    std::minstd_rand random(std::random_device{}());
    Seconds backoff = kFirstBackoff;
    while (!stop.stop_requested()) {
      bool welcomed = false;
      loop_.post([this, reason = converse(stop, welcomed)] { handlers_.closed(reason); });
      backoff = welcomed ? kFirstBackoff : std::min(backoff * kBackoffGrowth, kLongestBackoff);
      // Jitter keeps a whole fleet from calling a restarted controller at the same moment.
      const Seconds pause = backoff * std::uniform_real_distribution(0.5, 1.0)(random);
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, stop, pause, [] { return false; });
    }
  }

  // Returns why the call ended.
  std::string converse(const std::stop_token& stop, bool& welcomed) try {
    // Read afresh, so that a new file takes effect with the next connection.
    const auto stub = v1::Agents::NewStub(dial(controller_, client_credentials(security_)));
    grpc::ClientContext context;
    const std::stop_callback cancel(stop, [&context] { context.TryCancel(); });
    const std::unique_ptr<Stream> stream = stub->Connect(&context);
    std::jthread writer([&](const std::stop_token& ended) { write_all(*stream, ended); });
    // The hello must come first, so only the loop itself can start to accept messages.
    loop_.post([this, call = call_number_] {
      std::unique_lock lock(mutex_);
      accepting_ = call;
      lock.unlock();
      handlers_.opened();
    });
    for (v1::ControllerMessage message; stream->Read(&message);) {
      welcomed = true;
      loop_.post([this, message] { handlers_.received(message); });
    }
    writer = {};
    const grpc::Status status = stream->Finish();
    const std::lock_guard lock(mutex_);
    ++call_number_;
    outgoing_.clear();
    return status.error_message();
  } catch (const std::exception& error) {
    return error.what();
  }

  void write_all(Stream& stream, const std::stop_token& ended) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, ended, [this] { return !outgoing_.empty(); })) {
      const v1::AgentMessage message = std::move(outgoing_.front());
      outgoing_.pop_front();
      lock.unlock();
      if (!stream.Write(message)) return;
      lock.lock();
    }
  }

  EventLoop& loop_;
  const Address controller_;
  const Security security_;
  const Handlers handlers_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<v1::AgentMessage> outgoing_;
  std::uint64_t call_number_ = 1;
  std::uint64_t accepting_ = 0;  // the call that messages are for
  std::jthread thread_;
};

ControllerLink::ControllerLink(EventLoop& loop, Address controller, Security security,
                               Handlers handlers)
    : dialler_(std::make_unique<Dialler>(loop, std::move(controller), std::move(security),
                                         std::move(handlers))) {}

ControllerLink::~ControllerLink() = default;

void ControllerLink::send(v1::AgentMessage message) { dialler_->send(std::move(message)); }

}  // namespace weft::agent
