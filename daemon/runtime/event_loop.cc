#include "daemon/runtime/event_loop.h"

// Timers need no better than milliseconds, which epoll's own time-out gives without a descriptor.
#define ASIO_DISABLE_TIMERFD

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <asio/steady_timer.hpp>
#include <future>
#include <utility>

namespace weft {

struct EventLoop::Core {
  asio::io_context context;
  asio::signal_set signals{context, SIGINT, SIGTERM, SIGHUP};
  Callback hangup = [] {};

  void await_signal() {
    signals.async_wait([this](std::error_code /*unused*/, int number) {
      if (number != SIGHUP) return context.stop();
      hangup();
      await_signal();
    });
  }
};

EventLoop::EventLoop() : core_(std::make_unique<Core>()) { core_->await_signal(); }
EventLoop::~EventLoop() = default;
void EventLoop::run() { core_->context.run(); }
void EventLoop::stop() { core_->context.stop(); }
void EventLoop::post(Callback callback) { asio::post(core_->context, std::move(callback)); }
void EventLoop::on_hangup(Callback callback) { core_->hangup = std::move(callback); }

void EventLoop::call(Callback callback) {
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(callback));
  auto done = task->get_future();
  post([task] { (*task)(); });
  while (done.wait_for(Seconds(0.1)) != std::future_status::ready) {
    if (core_->context.stopped()) throw std::runtime_error("the daemon is stopping");
  }
  done.get();
}

struct EventLoop::Timer::State {
  explicit State(asio::io_context& context) : timer(context) {}
  asio::steady_timer timer;
  Callback callback;
  // A wait that has already expired cannot be cancelled, only recognised as out of date.
  std::uint64_t generation = 0;
};

EventLoop::Timer::Timer(EventLoop& loop) : state_(std::make_shared<State>(loop.core_->context)) {}
EventLoop::Timer::~Timer() = default;

void EventLoop::Timer::start(Seconds delay, Callback callback) {
  state_->callback = std::move(callback);
  state_->timer.expires_after(std::chrono::duration_cast<std::chrono::nanoseconds>(delay));
  state_->timer.async_wait(
      [weak = std::weak_ptr(state_), generation = ++state_->generation](std::error_code) {
        const auto state = weak.lock();
        if (state && state->generation == generation) std::exchange(state->callback, nullptr)();
      });
}

void EventLoop::Timer::cancel() {
  ++state_->generation;
  state_->callback = nullptr;
}

bool EventLoop::Timer::pending() const { return state_->callback != nullptr; }

struct EventLoop::Watch::State : std::enable_shared_from_this<State> {
  State(asio::io_context& context, int fd, Callback on_readable)
      : descriptor(context, fd), callback(std::move(on_readable)) {}

  void arm() {
    descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                          [self = shared_from_this()](std::error_code /*unused*/) {
                            if (self->descriptor.is_open()) self->callback();
                            if (self->descriptor.is_open()) self->arm();
                          });
  }

  asio::posix::stream_descriptor descriptor;
  Callback callback;
};

EventLoop::Watch::Watch(EventLoop& loop, int fd, Callback callback)
    : state_(std::make_shared<State>(loop.core_->context, fd, std::move(callback))) {
  state_->arm();
}

EventLoop::Watch::~Watch() { state_->descriptor.release(); }

}  // namespace weft
