#pragma once

#include <functional>
#include <memory>

#include "common/channel/address.h"
#include "common/unique_fd.h"
#include "daemon/runtime/event_loop.h"

namespace weft::controller {

// Accepts connections in gRPC's place. Its own listener stops for good the first time that the
// process runs out of descriptors; this one keeps some spare, and turns callers away until then.
class Listener {
 public:
  Listener(EventLoop& loop, const Address& address);

  int port() const { return port_; }
  // `take` owns each descriptor.
  void start(std::function<void(int fd)> take);

 private:
  void watch();
  void accept_all();

  EventLoop& loop_;
  UniqueFd socket_;
  int port_ = 0;
  std::function<void(int)> take_;
  bool refusing_ = false;
  std::unique_ptr<EventLoop::Watch> watch_;
  EventLoop::Timer pause_{loop_};
};

}  // namespace weft::controller
