#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "daemon/node/clock.h"
#include "daemon/node/ports.h"

namespace weft::node {

// The names of the reasons in NVML's mask that slow a working GPU.
std::vector<std::string> throttle_reasons(uint64_t clock_events);

// Turns repeated readings into sentences. One event is no sign, and a sentence holds no count, so
// that it changes only when the trouble starts or ends.
class Signs {
 public:
  void see_port(const std::string& name, const Counters& counters, Clock::time_point now);
  void see_gpu(int index, const GpuReading& gpu, Clock::time_point now);
  std::vector<std::string> current(Clock::time_point now);

 private:
  struct Trouble {
    std::deque<std::pair<Clock::time_point, uint64_t>> events;
    size_t least_looks = 0;
    uint64_t least_total = 0;
  };

  uint64_t rise(const std::string& counter, uint64_t value);
  void note(const std::string& sentence, uint64_t amount, size_t least_looks, uint64_t least_total,
            Clock::time_point now);

  std::map<std::string, uint64_t> last_;
  std::map<std::string, Trouble> troubles_;
};

}  // namespace weft::node
