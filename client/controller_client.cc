#include "client/controller_client.h"

#include <fmt/core.h>
#include <grpcpp/channel.h>

#include <csignal>

#include "common/channel/channel.h"
#include "common/options.h"
#include "weft/v1/services.grpc.pb.h"

namespace weft::client {
namespace {

constexpr std::chrono::seconds kCallLimit{30};

using Stub = v1::Operator::Stub;

// The end of the process closes the connection, which is what stops the work.
void end_on_interrupt(int /*signal*/) {
  constexpr std::string_view kNote = "\nweft: interrupted; the work stops on every node\n";
  [[maybe_unused]] const auto ignored = write(STDERR_FILENO, kNote.data(), kNote.size());
  _exit(kExitUnknown);
}

}  // namespace

class ControllerClient::Calls {
 public:
  Calls(Address address, const Security& security)
      : address_(std::move(address)), stub_(dial(address_, client_credentials(security))) {}

  template <typename Request, typename Reply>
  Reply ask(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
            const Request& request) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kCallLimit);
    Reply reply;
    require_ok((stub_.*method)(&context, request, &reply));
    return reply;
  }

  template <typename Request, typename Event>
  void follow(std::unique_ptr<grpc::ClientReader<Event>> (Stub::*method)(grpc::ClientContext*,
                                                                         const Request&),
              const Request& request, const std::function<void(const Event&)>& on_event) {
    grpc::ClientContext context;
    const auto reader = (stub_.*method)(&context, request);
    for (Event event; reader->Read(&event);) on_event(event);
    require_ok(reader->Finish());
  }

 private:
  void require_ok(const grpc::Status& status) const {
    if (status.ok()) return;
    if (status.error_code() == grpc::UNAVAILABLE ||
        status.error_code() == grpc::DEADLINE_EXCEEDED) {
      throw std::runtime_error(
          fmt::format("no answer from a controller at {}; see that it runs and accepts your "
                      "credentials, or name another with --controller ({})",
                      address_.to_string(), status.error_message()));
    }
    throw std::runtime_error(status.error_message());
  }

  Address address_;
  Stub stub_;
};

ControllerClient::ControllerClient(const std::string& address, const Security& security)
    : calls_(std::make_unique<Calls>(Address::parse(address, kControllerPort), security)) {}

ControllerClient::~ControllerClient() = default;

v1::StatusReply ControllerClient::status(const v1::StatusRequest& request) {
  return calls_->ask(&Stub::Status, request);
}

v1::BaselineReply ControllerClient::baseline(const v1::BaselineRequest& request) {
  return calls_->ask(&Stub::Baseline, request);
}

v1::NodesReply ControllerClient::pause(const v1::PauseRequest& request) {
  return calls_->ask(&Stub::Pause, request);
}

v1::NodesReply ControllerClient::forget(const v1::ForgetRequest& request) {
  return calls_->ask(&Stub::Forget, request);
}

v1::TopologyReply ControllerClient::topology() {
  return calls_->ask(&Stub::Topology, v1::TopologyRequest());
}

v1::SweepPlan ControllerClient::plan(const v1::SweepRequest& request) {
  return calls_->ask(&Stub::Plan, request);
}

v1::Run ControllerClient::cancel(const v1::RunRequest& request) {
  return calls_->ask(&Stub::Cancel, request);
}

v1::HistoryReply ControllerClient::history(const v1::HistoryRequest& request) {
  return calls_->ask(&Stub::History, request);
}

void ControllerClient::show(const v1::RunRequest& request,
                            const std::function<void(const v1::RunEvent&)>& on_event) {
  calls_->follow(&Stub::Show, request, on_event);
}

void ControllerClient::check(const v1::CheckRequest& request,
                             const std::function<void(const v1::CheckEvent&)>& on_event) {
  std::signal(SIGINT, end_on_interrupt);
  calls_->follow(&Stub::Check, request, on_event);
}

void ControllerClient::sweep(const v1::SweepRequest& request,
                             const std::function<void(const v1::RunEvent&)>& on_event) {
  if (!request.detached()) std::signal(SIGINT, end_on_interrupt);
  calls_->follow(&Stub::Sweep, request, on_event);
}

}  // namespace weft::client
