#include "daemon/node/facts.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/node/files.h"
#include "daemon/node/nccl_log.h"
#include "daemon/node/workers.h"

namespace weft::node {
namespace {

void add_rises(const std::string& device, std::optional<uint32_t> gpu, const Counters& before,
               const Counters& after, v1::ProbeFacts& facts) {
  for (const auto& [name, value] : after) {
    if (!before.contains(name) || value <= before.at(name)) continue;
    v1::CounterRise& rise = *facts.add_counters();
    rise.set_device(device);
    rise.set_counter(name);
    rise.set_rise(value - before.at(name));
    if (gpu) rise.set_gpu(*gpu);
  }
}

}  // namespace

void LoadRecord::see(const Answer& answer) {
  for (const auto& gpu : answer.gpus()) {
    Seen& seen = by_uuid_[gpu.uuid()];
    for (const auto& [name, value] : gpu.counters()) {
      seen.first.emplace(name, value);
      seen.last[name] = value;
    }
    if (gpu.processes().empty() && gpu.used_bytes() < kIdleGpuBytes) continue;
    seen.pcie_generation = std::max(seen.pcie_generation, gpu.pcie_generation());
    seen.pcie_width = std::max(seen.pcie_width, gpu.pcie_width());
    seen.clock_events |= gpu.clock_events();
  }
}

void LoadRecord::report(const v1::Gpu& gpu, v1::ProbeFacts& facts) const {
  if (!by_uuid_.contains(gpu.uuid())) return;
  const Seen& seen = by_uuid_.at(gpu.uuid());
  add_rises(fmt::format("GPU {}", gpu.index()), gpu.index(), seen.first, seen.last, facts);
  if (seen.pcie_width == 0 && seen.clock_events == 0) return;
  v1::GpuLoad& load = *facts.add_gpus();
  load.set_index(gpu.index());
  load.set_pcie_generation(seen.pcie_generation);
  load.set_pcie_width(seen.pcie_width);
  for (auto& reason : throttle_reasons(seen.clock_events)) load.add_throttling(std::move(reason));
}

v1::ProbeFacts gather_facts(const Options& options, const Survey& before, const LoadRecord& load,
                            const Path& path, const fs::path& scratch) {
  v1::ProbeFacts facts;
  *facts.mutable_settings() = before.inventory.settings();
  if (before.inventory.backend() == v1::BACKEND_NCCL) {
    read_nccl_log(read_text(nccl_log_file(scratch)), facts);
  }
  for (const v1::Gpu& gpu : before.inventory.gpus()) {
    if (std::ranges::count(path.gpus, static_cast<int>(gpu.index())) > 0) load.report(gpu, facts);
  }
  // A probe inside the node owes nothing to its NICs.
  const bool all_rails = !path.rail && (path.gpus.empty() || !facts.network().empty());
  for (int index = 0; index < static_cast<int>(before.rails.size()); ++index) {
    if (all_rails ? before.rails[index].measured_by.has_value() : path.rail != index) continue;
    for (const Port& port : before.rails[index].ports) {
      if (!before.counters.contains(port.name())) continue;
      add_rises(port.name(), std::nullopt, before.counters.at(port.name()),
                read_counters(options.sysfs, port), facts);
    }
  }
  return facts;
}

}  // namespace weft::node
