#include "daemon/node/survey.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/topology/hostlist.h"
#include "daemon/node/files.h"
#include "daemon/node/inventory.h"
#include "daemon/node/layout.h"
#include "daemon/node/node.h"
#include "daemon/node/pci.h"
#include "daemon/node/run_dir.h"

namespace weft::node {
namespace {

constexpr uint64_t kLinkDownedLimit = 255;

// A container sees all of its host's GPUs on the PCI bus, but may open only its own.
int openable_gpus(const fs::path& dev) {
  return static_cast<int>(std::ranges::count_if(list_names(dev), [&](const std::string& name) {
    return name.starts_with("nvidia") && name.size() > 6 &&
           name.find_first_not_of("0123456789", 6) == std::string::npos &&
           access((dev / name).c_str(), R_OK | W_OK) == 0;
  }));
}

// The GPUs on the bus that NVML should have listed and did not.
std::vector<PciGpu> unlisted_gpus(const Options& options, const Answer& nvml) {
  std::vector<PciGpu> gpus = pci_gpus(options.sysfs);
  const auto listed = [&](const PciGpu& gpu) {
    return std::ranges::count(nvml.gpus(), gpu.address, &GpuReading::pci_address) > 0;
  };
  if (nvml.gpus().empty()) return gpus;
  const auto sample = std::ranges::find_if(gpus, listed);
  const std::string model = sample != gpus.end() ? sample->device_id : "";
  std::erase_if(gpus, [&](const PciGpu& gpu) { return listed(gpu) || gpu.device_id != model; });
  const auto with_driver = std::ranges::count(gpus, true, &PciGpu::has_driver);
  const int unexplained = std::max(openable_gpus(options.root() / "dev") - nvml.gpus_size(),
                                   static_cast<int>(nvml.lost_gpus()));
  if (with_driver > unexplained) gpus.clear();
  return gpus;
}

std::string read_cpu_model(const fs::path& root) {
  for (const auto& line : split(read_text(root / "proc/cpuinfo"), "\n")) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

}  // namespace

Surveyor::Surveyor(const Options& options)
    : options_(options),
      site_(options),
      overrides_(parse_rail_overrides(options.rails)),
      cpu_model_(read_cpu_model(options.root())),
      layout_(load_layout(RunDir::layout(options.run_dir))) {
  // An interface that is listed twice would be probed against itself.
  std::vector<std::string> names = options.interfaces;
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    throw std::invalid_argument(fmt::format("--interface {} is given twice", *twice));
  }
}

bool Surveyor::driver_is_loaded() const { return is_there(options_.root() / "dev/nvidiactl"); }

bool Surveyor::has_rdma_devices() const { return is_there(options_.root() / "dev/infiniband"); }

bool Surveyor::needs_nvml() const {
  return !options_.ignore_gpus && (first_ || gpu_node_ || driver_is_loaded());
}

std::vector<GpuSlot> Surveyor::find_gpus(const GpuSoftware& software) {
  std::vector<GpuSlot> present;
  const auto add = [&](const std::string& address) -> GpuSlot& {
    GpuSlot& slot = present.emplace_back();
    slot.set_pci_address(address);
    *slot.mutable_place() = place_of(options_.sysfs / "bus/pci/devices" / address);
    return slot;
  };
  for (const auto& gpu : software.nvml.gpus()) {
    GpuSlot& slot = add(gpu.pci_address().empty() ? gpu.uuid() : gpu.pci_address());
    slot.set_uuid(gpu.uuid());
    slot.set_model(gpu.model());
  }
  // While NVML is silent, the past knows better than the bus which GPUs are this node's.
  if (!present.empty() || layout_.gpus().empty()) {
    for (const auto& gpu : unlisted_gpus(options_, software.nvml)) add(gpu.address);
  }
  std::vector<GpuSlot> gpus = with_vanished(present, layout_);
  // What only the bus has shown is not remembered: it may be another container's.
  layout_.clear_gpus();
  for (const auto& gpu : gpus) {
    if (!gpu.uuid().empty()) *layout_.add_gpus() = gpu;
  }
  return gpus;
}

Ports Surveyor::find_interfaces(const std::vector<GpuSlot>& gpus) {
  std::vector<std::string> names = options_.interfaces;
  if (names.empty()) {
    Ports all = read_interfaces(options_.sysfs, {});
    std::erase_if(all, [&](const Port& port) {
      return gpu_node_ && !nccl_list_selects(site_.setting("NCCL_SOCKET_IFNAME"), port.name(), 0);
    });
    // Those chosen before stay candidates while they are down.
    for (const Port& old : layout_.interfaces()) {
      if (old.name() == "lo") continue;
      std::erase_if(all, [&](const Port& port) { return port.name() == old.name(); });
      all.insert(all.begin(), old);
    }
    for (Port& port : all) {
      port.set_was_up(true);
      port.set_best_rate(std::max(port.best_rate(), port.rate()));
    }
    Ports chosen = fabric_ports(all, gpus);
    // Nothing tells virtual interfaces apart, and most lead only to containers.
    if (!chosen.empty() && chosen.front().kind().empty()) chosen.resize(1);
    for (const Port& port : chosen) names.push_back(port.name());
    if (names.empty()) names = {"lo"};
  }
  const Ports known = with_vanished(read_interfaces(options_.sysfs, names), layout_.interfaces());
  Ports ports;
  for (const auto& name : names) {
    const auto found = std::ranges::find(known, name, &Port::name);
    ports.push_back(found != known.end() ? *found : missing_port(name));
    ports.back().set_interface(name);
  }
  layout_.mutable_interfaces()->Assign(ports.begin(), ports.end());
  return ports;
}

Ports Surveyor::find_rdma_ports() {
  Ports ports = with_vanished(read_rdma_ports(options_.sysfs), layout_.rdma_ports());
  layout_.mutable_rdma_ports()->Assign(ports.begin(), ports.end());
  return ports;
}

void Surveyor::find_gpu_rails(const std::vector<GpuSlot>& gpus, Ports known, Survey& survey) {
  // A container that was given interfaces and no RDMA devices still sees its host's in sysfs.
  if (options_.no_rdma || (!options_.interfaces.empty() && !has_rdma_devices())) known.clear();
  Ports chosen = known;
  std::erase_if(chosen, [&](const Port& port) {
    return !nccl_list_selects(site_.setting("NCCL_IB_HCA"), port.device(), port.number());
  });
  chosen = fabric_ports(chosen, gpus);
  // RDMA ports that were never cabled are no network.
  survey.rdma = std::ranges::any_of(chosen, &Port::was_up) || names_any(overrides_, known);
  if (!survey.rdma) known = chosen = find_interfaces(gpus);
  survey.rails = deal_ports(chosen, gpus);
  override_rails(survey.rails, overrides_, known);
  survey.rails.resize(std::min(survey.rails.size(), gpus.size()));
}

void Surveyor::find_mpi_rails(const Ports& rdma_ports, Survey& survey) {
  const bool rdma_allowed = !options_.no_rdma && has_rdma_devices();
  // InfiniBand needs no interface, whereas RoCE works only through one that has an address.
  Ports ports = fabric_ports(rdma_ports, {});
  std::erase_if(ports, [](const Port& port) { return !port.kind().ends_with("InfiniBand"); });
  if (!rdma_allowed || !options_.interfaces.empty() || std::ranges::none_of(ports, &Port::was_up)) {
    ports = find_interfaces({});
  }
  if (options_.interfaces.empty()) std::ranges::sort(ports, natural_less, &Port::name);
  for (const Port& port : ports) survey.rails.push_back({{port}});
  // All rails or none, because both ends of a probe must make the same choice.
  survey.rdma = rdma_allowed && std::ranges::none_of(ports, &std::string::empty, &Port::device);
}

void Surveyor::read_signs(const GpuSoftware& software, Clock::time_point now, Survey& survey) {
  v1::Inventory& inventory = survey.inventory;
  for (const RailPorts& rail : survey.rails) {
    if (rail.measured_by) continue;
    const auto index = static_cast<int>(&rail - survey.rails.data());
    for (const Port& port : rail.ports) {
      const Counters& counters = survey.counters[port.name()] = read_counters(options_.sysfs, port);
      survey.port_errors.push_back(describe_errors(options_.sysfs, index, port, counters));
      signs_.see_port(port.name(), counters, now);
      if (counters.contains("link_downed") && counters.at("link_downed") == kLinkDownedLimit) {
        inventory.add_notes(fmt::format(
            "link_downed of {} is at its limit, which hides new flaps until it is reset",
            port.name()));
      }
    }
  }
  for (const auto& gpu : software.nvml.gpus()) {
    const auto found = std::ranges::find(inventory.gpus(), gpu.uuid(), &v1::Gpu::uuid);
    if (found != inventory.gpus().end()) signs_.see_gpu(static_cast<int>(found->index()), gpu, now);
  }
  for (auto& sign : signs_.current(now)) inventory.add_signs(std::move(sign));
}

Survey Surveyor::take(const GpuSoftware& software, Clock::time_point now) {
  Survey survey;
  const std::vector<GpuSlot> gpus = needs_nvml() ? find_gpus(software) : std::vector<GpuSlot>();
  gpu_node_ = !options_.ignore_gpus &&
              (!gpus.empty() || software.nvml.lost_gpus() > 0 || driver_is_loaded());
  first_ = false;
  const Ports rdma_ports = find_rdma_ports();
  if (gpu_node_) {
    find_gpu_rails(gpus, rdma_ports, survey);
    survey.inventory = describe_gpu_node(options_.sysfs, software, gpus, survey.rails, survey.rdma);
  } else {
    find_mpi_rails(rdma_ports, survey);
    survey.inventory = describe_mpi_node(cpu_model_, survey.rails, survey.rdma);
  }
  (*survey.inventory.mutable_versions())["kernel"] =
      read_text(options_.root() / "proc/sys/kernel/osrelease");
  survey.inventory.mutable_settings()->Assign(site_.recorded.begin(), site_.recorded.end());
  note_other_ports(rdma_ports, survey.rails, survey.inventory);
  read_signs(software, now, survey);
  return survey;
}

void Surveyor::save_layout_if_changed() {
  std::string bytes = layout_.SerializeAsString();
  if (bytes != saved_layout_ && save_layout(layout_, RunDir::layout(options_.run_dir))) {
    saved_layout_ = std::move(bytes);
  }
}

v1::Inventory take_inventory(const Options& options) {
  Surveyor surveyor(options);
  GpuWatch gpus(options, {});
  const std::string error = surveyor.needs_nvml() ? gpus.look_fully().error() : "";
  GpuSoftware software = gpus.software();
  software.fault = error;  // there is no second look to wait for
  return surveyor.take(software, Clock::now()).inventory;
}

}  // namespace weft::node
