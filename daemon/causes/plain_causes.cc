#include "daemon/causes/plain_causes.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

namespace weft::causes {
namespace {

constexpr double kSlowControl = 0.85;  // of the median GPU in the same probe

constexpr const char* kCheckCable = "Clean, reseat or replace the cable and its transceivers.";
constexpr const char* kCheckCooling =
    "Check cooling and power supplies; `nvidia-smi -q -d PERFORMANCE,POWER` gives the details.";
constexpr const char* kCheckFabricManager =
    "Check nvidia-fabricmanager, `nvidia-smi nvlink --status`, and `dmesg` for Xid and SXid "
    "errors.";

// The next step for a counter's name or a sign's sentence.
const char* step_for(const std::string& text) {
  const auto has = [&](const char* word) { return absl::StrContains(text, word); };
  if (has("Fabric Manager")) return kCheckFabricManager;
  if (has("NVLink")) return info(Kind::kNvlinks).next_step;
  if (has("PCIe")) return info(Kind::kGpuPcieWidth).next_step;
  if (has("throttled")) return kCheckCooling;
  if (has("discards") || has("timeout") || has("packet_seq")) {
    return "Packets are being lost: check the MTU, and PFC and ECN on the switches.";
  }
  return kCheckCable;
}

void add_broken_parts(const v1::Inventory& inventory, const Focus& focus, Notes& notes) {
  if (!inventory.driver_fault().empty()) {
    notes.add("NVML does not work: " + inventory.driver_fault(),
              "Run `nvidia-smi` and read `dmesg`; reload the driver or reboot. In a container, "
              "check that the NVIDIA runtime is used.");
  }
  if (inventory.stuck_worker()) {
    notes.add("a worker was killed and does not end",
              "It is probably stuck in a driver: read `dmesg`, then drain and reboot the node.");
  }
  for (const v1::Gpu& gpu : inventory.gpus()) {
    if (!gpu.missing() || !focus.covers(Level::kGpu, gpu.index())) continue;
    notes.add(fmt::format("GPU {} at {} is missing", gpu.index(), gpu.pci_address()),
              info(Kind::kGpuCount).next_step);
  }
  for (const v1::Rail& rail : inventory.rails()) {
    if (rail.down() && focus.covers(Level::kRail, rail.index())) {
      notes.add(rail.unusable(), info(Kind::kPortState).next_step);
    }
  }
}

void add_transport(const v1::Rail& rail, const v1::ProbeFacts& facts, Notes& notes) {
  if (!rail.rdma() || rail.down() || facts.network().empty()) return;
  if (facts.network() == "Socket") {
    notes.add("fell back to sockets although an RDMA port is active: ", rail.name(), "",
              "Install libibverbs and its providers where the agent runs, give it /dev/infiniband, "
              "and check NCCL_IB_DISABLE.");
    return;
  }
  if (facts.has_gpu_direct() && !facts.gpu_direct()) {
    notes.add("GPUDirect RDMA off on ", rail.name(), "", info(Kind::kGpuDirect).next_step);
  }
  const std::vector<std::string> own = absl::StrSplit(rail.name(), absl::ByAnyChar("+:"));
  for (const auto& nic : facts.nics()) {
    if (std::ranges::count(own, nic) > 0) continue;
    notes.add(fmt::format("data meant for {} went through ", rail.name()), nic, "",
              "Check whether the network plugin honours NCCL_IB_HCA, or set the rail with --rail.");
  }
}

double median_of(const v1::ProbeFacts& facts, double (v1::GpuControl::*figure)() const) {
  std::vector<double> values;
  for (const auto& control : facts.controls()) {
    if ((control.*figure)() > 0) values.push_back((control.*figure)());
  }
  std::ranges::sort(values);
  return values.size() < 2 ? 0 : values[values.size() / 2];
}

void add_controls(const v1::ProbeFacts& facts, const Focus& focus, Notes& notes) {
  bool compared = false, slow = false;
  for (const auto& [figure, verb] :
       {std::pair(&v1::GpuControl::copy_bandwidth, "copies memory"),
        std::pair(&v1::GpuControl::gemm_flops, "multiplies matrices")}) {
    const double median = median_of(facts, figure);
    for (const auto& control : facts.controls()) {
      const double value = (control.*figure)();
      if (median <= 0 || value <= 0 || !focus.covers(Level::kGpu, control.index())) continue;
      compared = true;
      if (value >= kSlowControl * median) continue;
      slow = true;
      notes.add(
          fmt::format("GPU {} itself is slow: it {} at {:.0f}% of the others' speed",
                      control.index(), verb, 100 * value / median),
          "Check its clocks, temperature and ECC state with `nvidia-smi -q`; reset or replace it.");
    }
  }
  if (compared && !slow) {
    notes.add(focus.rail ? fmt::format("GPU {} works as fast as the others, so its link is slow",
                                       *focus.rail)
                         : "the GPUs work equally fast, which points to their links",
              kCheckFabricManager);
  }
}

void add_load(const v1::ProbeFacts& facts, const Focus& focus, bool with_counts, Notes& notes) {
  for (const v1::GpuLoad& gpu : facts.gpus()) {
    if (!focus.covers(Level::kGpu, gpu.index())) continue;
    for (const auto& reason : gpu.throttling()) {
      notes.add("", fmt::format("GPU {}", gpu.index()), " throttled during the probe: " + reason,
                kCheckCooling);
    }
  }
  for (const v1::CounterRise& rise : facts.counters()) {
    if (rise.has_gpu() && !focus.covers(Level::kGpu, rise.gpu())) continue;
    notes.add(rise.counter() + " of ", rise.device(),
              with_counts ? fmt::format(" rose by {} during the probe", rise.rise())
                          : " rose during the probe",
              step_for(rise.counter()));
  }
  if (!facts.warning().empty()) {
    notes.add("NCCL warned: " + facts.warning(),
              "Run `weft-bench` on these nodes with NCCL_DEBUG=INFO for the whole log.");
  }
}

// Whether a sentence names another rail's NIC or GPU than the one in focus.
bool is_elsewhere(const std::string& sign, const v1::Inventory& inventory, const Focus& focus) {
  const auto names = [&](const std::string& device) {
    return absl::StrContains(sign + " ", device + " ") || absl::StrContains(sign, device + ":");
  };
  for (const v1::Rail& rail : inventory.rails()) {
    if (rail.has_measured_by() || focus.covers(Level::kRail, rail.index())) continue;
    const std::vector<std::string> ports = absl::StrSplit(rail.name(), '+', absl::SkipEmpty());
    if (std::ranges::any_of(ports, names)) return true;
  }
  return std::ranges::any_of(inventory.gpus(), [&](const v1::Gpu& gpu) {
    return !focus.covers(Level::kGpu, gpu.index()) && names(fmt::format("GPU {}", gpu.index()));
  });
}

}  // namespace

void add_plain_causes(const NodeRecord& node, const Focus& focus, bool with_counts, Notes& notes) {
  const v1::Inventory& inventory = *node.inventory;
  add_broken_parts(inventory, focus, notes);
  for (const auto& [slot, facts] : node.facts) {
    const auto& [scope, index] = slot;
    if (scope == v1::SCOPE_NODE ? !focus.in_node : !index || !focus.covers(Level::kRail, *index)) {
      continue;
    }
    for (const v1::Rail& rail : inventory.rails()) {
      if (rail.index() == index) add_transport(rail, facts, notes);
    }
    add_controls(facts, focus, notes);
    add_load(facts, focus, with_counts, notes);
  }
  if (std::ranges::any_of(inventory.gpus(), [&](const v1::Gpu& gpu) {
        return gpu.acs_redirect() && focus.covers(Level::kGpu, gpu.index());
      })) {
    notes.add("PCIe ACS sends the GPUs' peer-to-peer traffic through the CPU",
              info(Kind::kAcs).next_step);
  }
}

void add_reported_signs(const v1::Inventory& inventory, const Focus& focus, Notes& notes) {
  for (const auto& sign : inventory.signs()) {
    if (!is_elsewhere(sign, inventory, focus)) notes.add(sign, step_for(sign));
  }
}

}  // namespace weft::causes
