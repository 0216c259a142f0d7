#include "daemon/node/inventory.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>

#include "common/text.h"
#include "common/topology/hostlist.h"
#include "daemon/node/files.h"
#include "daemon/node/pci.h"

namespace weft::node {
namespace {

constexpr const char* kOldestNccl = "2.18";

std::string joined(std::set<std::string> texts) {
  texts.erase("");
  return fmt::format("{}", fmt::join(texts, ", "));
}

v1::Rail describe_rail(const RailPorts& members, bool rdma) {
  v1::Rail rail;
  std::vector<std::string> names;
  std::set<std::string> firmware, pcie;
  for (const Port& port : members.ports) {
    names.push_back(port.name());
    firmware.insert(port.firmware());
    pcie.insert(port.pcie());
    rail.set_line_rate(rail.line_rate() + port.rate());
    if (rail.mtu() == 0 || (port.mtu() != 0 && port.mtu() < rail.mtu())) rail.set_mtu(port.mtu());
    if (!port.fault().empty() && !rail.down()) {
      rail.set_down(true);
      rail.set_unusable(fmt::format("{} {}", port.name(), port.fault()));
    }
  }
  rail.set_name(fmt::format("{}", fmt::join(names, "+")));
  rail.set_firmware(joined(firmware));
  rail.set_pcie(joined(pcie));
  rail.set_rdma(rdma);
  if (members.ports.empty()) rail.set_unusable("it has no NIC");
  if (members.measured_by) {
    rail.set_measured_by(*members.measured_by);
    rail.set_down(false);
    rail.set_unusable(fmt::format("rail {} measures its NIC", *members.measured_by));
  }
  return rail;
}

// Adds the rails, and returns their part of `hardware`: kinds, but no rates and no count of rails.
std::string add_rails(const std::vector<RailPorts>& rails, bool rdma, v1::Inventory& inventory) {
  std::set<std::string> kinds;
  size_t ports_per_rail = 0;
  for (const RailPorts& members : rails) {
    v1::Rail& rail = *inventory.add_rails() = describe_rail(members, rdma);
    rail.set_index(inventory.rails_size() - 1);
    for (const Port& port : members.ports) kinds.insert(port.kind());
    ports_per_rail = std::max(ports_per_rail, members.ports.size());
  }
  std::string text = joined(kinds);
  text = fmt::format("{}{}{}", rdma ? "RDMA" : "TCP", text.empty() ? "" : " on ", text);
  return ports_per_rail > 1 ? fmt::format("{}, {} per rail", text, ports_per_rail) : text;
}

// Why no GPU of the node can be probed.
std::string obstacle(const GpuSoftware& software) {
  if (!software.fault.empty()) return "NVML does not work";
  if (software.nvml.version().empty() && software.nvml.gpus().empty())
    return "NVML has not answered";
  if (software.nvml.lost_gpus() > 0) return "NCCL cannot start while a GPU is lost";
  if (software.nccl.version().empty()) return "NCCL cannot be loaded: " + software.nccl.error();
  if (natural_less(software.nccl.version(), kOldestNccl)) {
    return fmt::format("NCCL {} is older than {}", software.nccl.version(), kOldestNccl);
  }
  return "";
}

v1::Gpu describe_gpu(const GpuSlot& slot, const GpuSoftware& software) {
  v1::Gpu gpu;
  gpu.set_uuid(slot.uuid());
  gpu.set_model(slot.model());
  gpu.set_pci_address(slot.pci_address());
  gpu.set_unusable(obstacle(software));
  const auto& listed = software.nvml.gpus();
  const auto reading = std::ranges::find(listed, slot.uuid(), &GpuReading::uuid);
  if (reading == listed.end()) {
    gpu.set_missing(software.fault.empty() && !software.nvml.version().empty());
    if (gpu.missing()) gpu.set_unusable("it is missing");
    return gpu;
  }
  if (reading->has_nvlinks()) gpu.set_nvlinks(reading->nvlinks());
  if (reading->exclusive()) gpu.set_unusable("it is in exclusive-process or prohibited mode");
  if (reading->mig()) gpu.set_unusable("it is in MIG mode");
  return gpu;
}

}  // namespace

v1::Inventory describe_gpu_node(const fs::path& sysfs, const GpuSoftware& software,
                                const std::vector<GpuSlot>& gpus,
                                const std::vector<RailPorts>& rails, bool rdma) {
  v1::Inventory inventory;
  inventory.set_backend(v1::BACKEND_NCCL);
  inventory.set_driver_fault(software.fault);
  inventory.set_pairing_key("NCCL " + software.nccl.version());
  auto& versions = *inventory.mutable_versions();
  if (!software.nvml.version().empty()) versions["driver"] = software.nvml.version();
  if (!software.nccl.version().empty()) versions["NCCL"] = software.nccl.version();

  const std::string network = add_rails(rails, rdma, inventory);
  std::set<std::string> models;
  for (const GpuSlot& slot : gpus) {
    const int index = inventory.gpus_size();
    v1::Gpu& gpu = *inventory.add_gpus() = describe_gpu(slot, software);
    gpu.set_index(index);
    gpu.set_acs_redirect(acs_redirects(sysfs / "bus/pci/devices" / slot.pci_address()));
    models.insert(slot.model());
    if (!gpu.unusable().empty() && index < inventory.rails_size() &&
        inventory.rails(index).unusable().empty()) {
      inventory.mutable_rails(index)->set_unusable(
          fmt::format("GPU {}: {}", index, gpu.unusable()));
    }
  }
  // Rounded up, so that a node that has always lacked a GPU stays among its peers.
  const std::string model = joined(models);
  inventory.set_hardware(fmt::format("{}{} x {}; {}", gpus.size() > 2 ? "up to " : "",
                                     std::bit_ceil(gpus.size()), model.empty() ? "GPU" : model,
                                     network));
  if (gpus.size() > 1 && std::ranges::any_of(software.nvml.gpus(), &GpuReading::fabric_unready)) {
    inventory.add_signs("GPUs have not joined the NVLink fabric: is Fabric Manager running?");
  }
  if (std::ranges::any_of(software.nvml.gpus(), &GpuReading::multi_node_nvlink)) {
    inventory.add_notes("NVLink between nodes is not measured by routine rounds");
  }
  return inventory;
}

v1::Inventory describe_mpi_node(const std::string& cpu_model, const std::vector<RailPorts>& rails,
                                bool rdma) {
  v1::Inventory inventory;
  inventory.set_backend(v1::BACKEND_MPI);
  inventory.set_pairing_key(rdma ? "MPI over RDMA" : "MPI over TCP");
  inventory.set_hardware(fmt::format("{}; {}", cpu_model, add_rails(rails, rdma, inventory)));
  return inventory;
}

void note_other_ports(const Ports& rdma_ports, const std::vector<RailPorts>& rails,
                      v1::Inventory& inventory) {
  std::set<std::pair<std::string, uint32_t>> used;
  for (const RailPorts& rail : rails) {
    for (const Port& port : rail.ports) used.emplace(port.device(), port.number());
  }
  std::map<std::string, std::vector<std::string>> names_by_kind;
  for (const Port& port : rdma_ports) {
    if (used.contains({port.device(), port.number()})) continue;
    const std::string state = port.fault().empty() ? format_link_rate(port.rate()) : "down";
    names_by_kind[fmt::format("{}, {}", port.kind(), state)].push_back(port.name());
  }
  for (const auto& [kind, names] : names_by_kind) {
    inventory.add_notes(fmt::format("in no rail: {} ({})", fmt::join(names, ", "), kind));
  }
}

}  // namespace weft::node
