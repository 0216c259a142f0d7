#include "daemon/node/signs.h"

#include <fmt/core.h>

#include "daemon/node/inspect/nvml.h"

namespace weft::node {
namespace {

constexpr std::chrono::minutes kSignWindow{15};
constexpr uint64_t kFlaps = 3;
constexpr uint64_t kErrors = 10;
constexpr size_t kRepeats = 3;
constexpr size_t kMaxEvents = 16;  // enough for every threshold above

}  // namespace

std::vector<std::string> throttle_reasons(uint64_t clock_events) {
  std::vector<std::string> reasons;
  if ((clock_events & (nvml::kSoftwareThermal | nvml::kHardwareThermal)) != 0) {
    reasons.emplace_back("heat");
  }
  if ((clock_events & nvml::kPowerBrake) != 0) reasons.emplace_back("power brake");
  if ((clock_events & nvml::kHardwareSlowdown) != 0 && reasons.empty()) {
    reasons.emplace_back("hardware slowdown");
  }
  if ((clock_events & nvml::kPowerCap) != 0) reasons.emplace_back("power cap");
  return reasons;
}

uint64_t Signs::rise(const std::string& counter, uint64_t value) {
  const uint64_t before = std::exchange(last_.try_emplace(counter, value).first->second, value);
  return value > before ? value - before : 0;
}

void Signs::note(const std::string& sentence, uint64_t amount, size_t least_looks,
                 uint64_t least_total, Clock::time_point now) {
  if (amount == 0) return;
  Trouble& trouble = troubles_[sentence];
  trouble.least_looks = least_looks;
  trouble.least_total = least_total;
  trouble.events.emplace_back(now, amount);
  if (trouble.events.size() > kMaxEvents) trouble.events.pop_front();
}

void Signs::see_port(const std::string& name, const Counters& counters, Clock::time_point now) {
  uint64_t flaps = 0;  // an RDMA port and its interface count the same ones
  for (const auto& [counter, value] : counters) {
    const uint64_t amount = rise(fmt::format("{}/{}", name, counter), value);
    if (counter_kind(counter) == CounterKind::kLinkDown) flaps = std::max(flaps, amount);
    if (counter_kind(counter) == CounterKind::kDamage) {
      note(fmt::format("errors keep rising on {} ({})", name, counter), amount, 2, kErrors, now);
    }
  }
  note(fmt::format("the link of {} is flapping", name), flaps, 1, kFlaps, now);
}

void Signs::see_gpu(int index, const GpuReading& gpu, Clock::time_point now) {
  for (const auto& [counter, value] : gpu.counters()) {
    note(fmt::format("{} keep rising on GPU {}", counter, index),
         rise(fmt::format("{}/{}", gpu.uuid(), counter), value), 2, kErrors, now);
  }
  // Every hard-working GPU meets its power cap and trims its clocks for heat.
  const uint64_t forced = gpu.clock_events() & ~(nvml::kPowerCap | nvml::kSoftwareThermal);
  for (const auto& reason : throttle_reasons(forced)) {
    note(fmt::format("GPU {} is throttled: {}", index, reason), 1, kRepeats, kRepeats, now);
  }
}

std::vector<std::string> Signs::current(Clock::time_point now) {
  std::vector<std::string> sentences;
  for (auto& [sentence, trouble] : troubles_) {
    std::erase_if(trouble.events,
                  [&](const auto& event) { return now - event.first > kSignWindow; });
    uint64_t total = 0;
    for (const auto& event : trouble.events) total += event.second;
    if (trouble.events.size() >= trouble.least_looks && total >= trouble.least_total) {
      sentences.push_back(sentence);
    }
  }
  return sentences;
}

}  // namespace weft::node
