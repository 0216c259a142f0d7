#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <thread>

#include "common/channel/address.h"
#include "common/unique_fd.h"
#include "daemon/runtime/event_loop.h"

namespace weft::controller {

// Accepts connections in gRPC's place, for two reasons. gRPC's listener stops for good the first
// time that the process runs out of descriptors. And it starts every handshake at once, so that
// when a whole fleet dials together, they share the CPU until all of them have timed out.
class Listener {
 public:
  explicit Listener(const Address& address);

  int port() const { return port_; }
  // Hands connections to `take` from a thread of its own, for as long as the result lives.
  [[nodiscard]] std::jthread start(std::function<void(int fd)> take);
  // A call shows that a handshake has ended. Any thread may say so.
  void note_call() { ++calls_; }

 private:
  UniqueFd next();
  bool has_room();
  bool can_spare(const UniqueFd& connection);

  UniqueFd socket_;
  int port_ = 0;
  bool refusing_ = false;
  bool crowded_ = false;            // callers have had to wait since the queue was last empty
  std::deque<Instant> handshakes_;  // when each began
  std::atomic<size_t> calls_ = 0;
};

}  // namespace weft::controller
