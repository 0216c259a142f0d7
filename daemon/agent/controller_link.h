#pragma once

#include <functional>
#include <memory>

#include "common/channel/address.h"
#include "common/channel/security.h"
#include "daemon/runtime/event_loop.h"
#include "weft/v1/agent.pb.h"

namespace weft::agent {

// Keeps one stream to the controller open, dialling again whenever it ends.
class ControllerLink {
 public:
  // All are called on the loop.
  struct Handlers {
    std::function<void()> opened;  // time to say hello
    std::function<void(const v1::ControllerMessage&)> received;
    std::function<void(const std::string& reason)> closed;
  };

  ControllerLink(EventLoop& loop, Address controller, Security security, Handlers handlers);
  ~ControllerLink();

  // Never blocks. Between `closed` and `opened`, messages are dropped.
  void send(v1::AgentMessage message);

 private:
  class Dialler;
  std::unique_ptr<Dialler> dialler_;
};

}  // namespace weft::agent
