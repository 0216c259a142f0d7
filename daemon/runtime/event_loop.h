#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace weft {

using Seconds = std::chrono::duration<double>;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

// For deadlines and intervals, which a step of the wall clock must not move.
inline Instant steady_now() { return std::chrono::steady_clock::now(); }
// For times that people and Prometheus see.
inline double unix_now() {
  return Seconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Runs callbacks one at a time, so that the state behind it needs no locks. A callback may destroy
// the timer or the watch that called it.
class EventLoop {
 public:
  using Callback = std::function<void()>;

  EventLoop();
  ~EventLoop();

  // Until stop(), SIGINT or SIGTERM.
  void run();
  void stop();
  // Other threads may make these two calls only. call() waits for the callback and passes on what
  // it throws; it throws by itself if the loop has stopped.
  void post(Callback callback);
  void call(Callback callback);
  void on_hangup(Callback callback);

  // Fires once, unless it is cancelled, started again or destroyed first.
  class Timer {
   public:
    explicit Timer(EventLoop& loop);
    ~Timer();
    void start(Seconds delay, Callback callback);
    void cancel();
    bool pending() const;

   private:
    struct State;
    std::shared_ptr<State> state_;
  };

  // Fires whenever a descriptor, which must outlive it, has become readable.
  class Watch {
   public:
    Watch(EventLoop& loop, int fd, Callback callback);
    ~Watch();

   private:
    struct State;
    std::shared_ptr<State> state_;
  };

 private:
  struct Core;
  std::unique_ptr<Core> core_;
};

}  // namespace weft
