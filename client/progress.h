#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

namespace weft::client {

// On standard error: a bar that keeps its last line on a terminal, or else a line now and then.
class Progress {
 public:
  Progress(std::string title, double likely_seconds);
  ~Progress();

  void set(double done);
  // Takes the bar away while `print` writes to the terminal.
  void interrupt(const std::function<void()>& print);

 private:
  using Clock = std::chrono::steady_clock;

  std::string time_left() const;
  void draw();
  void erase();

  const std::string title_;
  const double likely_seconds_;
  const bool is_bar_;
  const Clock::time_point began_ = Clock::now();
  double done_ = 0;
  double seconds_when_set_ = 0;
  bool drawn_ = false;
  std::mutex mutex_;
  std::condition_variable_any never_;
  std::jthread ticker_;
};

}  // namespace weft::client
