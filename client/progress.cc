#include "client/progress.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "client/screen.h"
#include "common/text.h"

namespace weft::client {
namespace {

constexpr std::chrono::milliseconds kBarPeriod{200};
constexpr std::chrono::milliseconds kLinePeriod{5000};
constexpr size_t kBarCells = 24;

}  // namespace

Progress::Progress(std::string title, double likely_seconds)
    : title_(std::move(title)), likely_seconds_(likely_seconds), is_bar_(is_terminal(stderr)) {
  ticker_ = std::jthread([this](const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    const auto stopped = [&] { return stop.stop_requested(); };
    while (!never_.wait_for(lock, stop, is_bar_ ? kBarPeriod : kLinePeriod, stopped)) draw();
  });
}

Progress::~Progress() {
  ticker_.request_stop();
  ticker_.join();
  erase();
}

void Progress::set(double done) {
  const std::lock_guard lock(mutex_);
  if (!(done > done_)) return;
  done_ = std::min(done, 1.0);
  seconds_when_set_ = std::chrono::duration<double>(Clock::now() - began_).count();
}

void Progress::interrupt(const std::function<void()>& print) {
  const std::lock_guard lock(mutex_);
  erase();
  print();
}

// The plan's guess gives way to the pace so far.
std::string Progress::time_left() const {
  const double elapsed = std::chrono::duration<double>(Clock::now() - began_).count();
  const double trust = std::min(1.0, 4 * done_);
  const double total =
      (1 - trust) * likely_seconds_ + (done_ > 0 ? trust * seconds_when_set_ / done_ : 0);
  if (elapsed > total + 2)
    return "slower than expected, " + format_duration(std::round(elapsed)) + " so far";
  return "about " + format_duration(std::max(1.0, std::round(total - elapsed))) + " left";
}

void Progress::draw() {
  if (!is_bar_) return tell(fmt::format("{}: {:.0f}% done, {}", title_, 100 * done_, time_left()));
  const auto full = static_cast<size_t>(done_ * kBarCells);
  const std::string bar = fmt::format("{} [{:<{}}] {:3.0f}%  {}", title_, std::string(full, '#'),
                                      kBarCells, 100 * done_, time_left());
  fmt::print(stderr, "\r{}\x1b[K", bar.substr(0, terminal_width(stderr) - 1));
  drawn_ = true;
}

void Progress::erase() {
  if (std::exchange(drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace weft::client
