#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/channel/address.h"
#include "common/channel/security.h"
#include "weft/v1/operator.pb.h"

namespace weft::client {

// The operator service, without gRPC's headers. Every call throws if it fails, with a message that
// says what to do.
class ControllerClient {
 public:
  ControllerClient(const std::string& address, const Security& security);
  ~ControllerClient();

  v1::StatusReply status(const v1::StatusRequest& request);
  v1::BaselineReply baseline(const v1::BaselineRequest& request);
  v1::NodesReply pause(const v1::PauseRequest& request);
  v1::NodesReply forget(const v1::ForgetRequest& request);
  v1::TopologyReply topology();
  v1::SweepPlan plan(const v1::SweepRequest& request);
  v1::Run cancel(const v1::RunRequest& request);
  v1::HistoryReply history(const v1::HistoryRequest& request);
  void show(const v1::RunRequest& request,
            const std::function<void(const v1::RunEvent&)>& on_event);

  // Ctrl-C ends these, and with them the work that they asked for.
  void check(const v1::CheckRequest& request,
             const std::function<void(const v1::CheckEvent&)>& on_event);
  void sweep(const v1::SweepRequest& request,
             const std::function<void(const v1::RunEvent&)>& on_event);

 private:
  class Calls;
  std::unique_ptr<Calls> calls_;
};

}  // namespace weft::client
