#pragma once

#include <chrono>
#include <filesystem>
#include <map>

namespace weft::bench {

// Watches how long the threads that move data are ready to run but have no CPU.
class Starvation {
 public:
  enum Threads : uint8_t {
    kCaller,
    kOthers,  // with NCCL the caller only queues work, and the library's threads drive the network
  };

  // Time that a hypervisor takes is counted in ticks of 10 ms, so only long regions can use it.
  Starvation(Threads threads, bool with_steal, std::filesystem::path proc = "/proc");

  // The worst thread's share of the time since construction, which is at least `timed_seconds`;
  // 0 where the kernel keeps no such statistics.
  double ratio(double timed_seconds) const;

 private:
  struct Reading {
    std::chrono::steady_clock::time_point time;
    std::map<std::string, double> queued_seconds;
    double stolen_ticks = 0;
    double all_ticks = 0;
  };
  Reading read() const;

  Threads threads_;
  bool with_steal_;
  std::filesystem::path proc_;
  Reading start_;
};

}  // namespace weft::bench
