#include "daemon/node/ports.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>

#include "common/unique_fd.h"
#include "daemon/node/files.h"
#include "daemon/node/pci.h"

namespace weft::node {
namespace {

struct CounterFile {
  const char* directory;
  const char* name;
  CounterKind kind;
};

constexpr std::array<CounterFile, 8> kRdmaCounters{{
    {"counters", "link_downed", CounterKind::kLinkDown},
    {"counters", "link_error_recovery", CounterKind::kDamage},
    {"counters", "local_link_integrity_errors", CounterKind::kDamage},
    {"counters", "port_rcv_errors", CounterKind::kDamage},
    {"counters", "symbol_error", CounterKind::kDamage},
    {"counters", "port_xmit_discards", CounterKind::kTraffic},
    {"hw_counters", "local_ack_timeout_err", CounterKind::kTraffic},
    {"hw_counters", "packet_seq_err", CounterKind::kTraffic},
}};

constexpr std::array<CounterFile, 4> kInterfaceCounters{{
    {".", "carrier_down_count", CounterKind::kLinkDown},
    {"statistics", "rx_crc_errors", CounterKind::kDamage},
    {"statistics", "rx_errors", CounterKind::kTraffic},
    {"statistics", "tx_errors", CounterKind::kTraffic},
}};

// "4: ACTIVE" -> "ACTIVE"
std::string state_word(const fs::path& file) {
  const auto words = split(read_text(file), ": ");
  return words.empty() ? "unknown" : words.back();
}

std::string interface_of(const fs::path& card, uint32_t number) {
  // Only this names a bond, where the card lists the bond's members.
  std::string name = read_text(card / fmt::format("ports/{}/gid_attrs/ndevs/0", number));
  if (!name.empty()) return name;
  for (const auto& candidate : list_names(card / "device/net")) {
    if (read_number(card / "device/net" / candidate / "dev_port").value_or(0) + 1 == number) {
      return candidate;
    }
  }
  return "";
}

Port read_rdma_port(const fs::path& sysfs, const std::string& device, uint32_t number) {
  const fs::path card = sysfs / "class/infiniband" / device;
  const fs::path files = card / "ports" / std::to_string(number);
  Port port;
  port.set_device(device);
  port.set_number(number);
  port.set_name(is_there(card / "ports/2") ? fmt::format("{}:{}", device, number) : device);
  std::string model = read_text(card / "hca_type");
  if (model.empty()) model = read_text(card / "device/device");
  if (model.empty()) model = device.substr(0, device.find('_'));
  port.set_kind(fmt::format("{} {}", model, read_text(files / "link_layer")));
  *port.mutable_place() = place_of(card / "device");
  port.set_firmware(read_text(card / "fw_ver"));
  port.set_pcie(pcie_link(card / "device"));
  port.set_interface(interface_of(card, number));
  if (!port.interface().empty()) {
    port.set_mtu(read_number(sysfs / "class/net" / port.interface() / "mtu").value_or(0));
  }
  const bool emulated = is_there(card / "parent");  // soft RoCE and soft iWARP
  if (const std::string state = state_word(files / "state"); state != "ACTIVE") {
    port.set_fault(fmt::format("is down ({}, {})", state, state_word(files / "phys_state")));
  } else if (!emulated) {
    port.set_rate(std::strtod(read_text(files / "rate").c_str(), nullptr) * 1e9 / 8);
  }
  return port;
}

struct Link {
  bool up = false;
  bool has_address = false;
};

std::map<std::string, Link> kernel_links() {
  ifaddrs* first = nullptr;
  checked(getifaddrs(&first), "cannot list network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::map<std::string, Link> links;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    Link& link = links[entry->ifa_name];
    link.up = (entry->ifa_flags & IFF_UP) != 0 && (entry->ifa_flags & IFF_RUNNING) != 0;
    const int family = entry->ifa_addr != nullptr ? entry->ifa_addr->sa_family : AF_UNSPEC;
    link.has_address |=
        family == AF_INET || (family == AF_INET6 &&
                              reinterpret_cast<sockaddr_in6*>(entry->ifa_addr)->sin6_scope_id == 0);
  }
  return links;
}

std::map<std::string, Link> links_in(const fs::path& sysfs) {
  if (sysfs == "/sys") return kernel_links();
  std::map<std::string, Link> links;
  for (const auto& name : list_names(sysfs / "class/net")) {
    const std::string state = read_text(sysfs / "class/net" / name / "operstate");
    links[name] = {.up = state == "up" || state == "unknown", .has_address = true};
  }
  return links;
}

// A hypervisor's device, or a share of a real one, states a speed that is not its own.
bool is_real_nic(const fs::path& device) {
  const std::string driver = link_name(device / "driver");
  for (const char* guest : {"virtio_net", "hv_netvsc", "vmxnet3", "vif", "gve", "ena", "e1000"}) {
    if (driver == guest) return false;
  }
  return is_there(device) && !driver.ends_with("vf") && !is_there(device / "physfn");
}

Port read_interface(const fs::path& sysfs, const std::string& name, const Link& link) {
  const fs::path files = sysfs / "class/net" / name;
  Port port;
  port.set_name(name);
  port.set_interface(name);
  port.mutable_place()->set_numa_node(-1);
  if (!link.up || !link.has_address) port.set_fault(link.up ? "has no IP address" : "is down");
  // A process that has entered a network namespace can still have the host's sysfs.
  if (sysfs == "/sys" && read_number(files / "ifindex") != if_nametoindex(name.c_str()))
    return port;

  port.set_mtu(read_number(files / "mtu").value_or(0));
  const fs::path device = files / "device";
  if (!is_there(device)) return port;
  *port.mutable_place() = place_of(device);
  if (const auto cards = list_names(device / "infiniband"); !cards.empty()) {
    port.set_device(cards.front());
    port.set_number(read_number(files / "dev_port").value_or(0) + 1);
    port.set_firmware(read_text(sysfs / "class/infiniband" / port.device() / "fw_ver"));
  }
  if (!is_real_nic(device)) return port;
  port.set_kind(fmt::format("{} {}", link_name(device / "driver"), read_text(device / "device")));
  port.set_pcie(pcie_link(device));
  if (link.up)
    port.set_rate(static_cast<double>(read_number(files / "speed").value_or(0)) * 1e6 / 8);
  return port;
}

std::string default_route_interface(const fs::path& sysfs) {
  for (const auto& line : split(read_text(sysfs / "../proc/net/route"), "\n")) {
    const auto fields = split(line, " \t");
    if (fields.size() > 1 && fields[1] == "00000000") return fields[0];
  }
  return "";
}

}  // namespace

Ports read_rdma_ports(const fs::path& sysfs) {
  Ports ports, virtual_functions;
  for (const auto& device : list_names(sysfs / "class/infiniband")) {
    const fs::path card = sysfs / "class/infiniband" / device;
    for (const auto& name : list_names(card / "ports")) {
      if (uint32_t number = 0; absl::SimpleAtoi(name, &number)) {
        (is_there(card / "device/physfn") ? virtual_functions : ports)
            .push_back(read_rdma_port(sysfs, device, number));
      }
    }
  }
  // Virtual functions come and go with pods, and share their card's cable.
  return ports.empty() ? virtual_functions : ports;
}

Ports read_interfaces(const fs::path& sysfs, const std::vector<std::string>& names) {
  const std::string first = names.empty() ? default_route_interface(sysfs) : "";
  Ports ports;
  for (const auto& [name, link] : links_in(sysfs)) {
    const bool wanted = names.empty() ? link.has_address && link.up && name != "lo"
                                      : std::ranges::count(names, name) > 0;
    if (!wanted) continue;
    ports.insert(name == first ? ports.begin() : ports.end(), read_interface(sysfs, name, link));
  }
  return ports;
}

Counters read_counters(const fs::path& sysfs, const Port& port) {
  Counters counters;
  const auto add = [&](const fs::path& base, const auto& files) {
    for (const CounterFile& file : files) {
      if (const auto value = read_number(base / file.directory / file.name)) {
        counters[file.name] = *value;
      }
    }
  };
  if (!port.device().empty()) {
    add(sysfs / fmt::format("class/infiniband/{}/ports/{}", port.device(), port.number()),
        kRdmaCounters);
  }
  if (port.mtu() != 0) add(sysfs / "class/net" / port.interface(), kInterfaceCounters);
  return counters;
}

CounterKind counter_kind(const std::string& name) {
  for (const auto& file : kRdmaCounters) {
    if (name == file.name) return file.kind;
  }
  for (const auto& file : kInterfaceCounters) {
    if (name == file.name) return file.kind;
  }
  return CounterKind::kTraffic;
}

bool nccl_list_selects(std::string list, const std::string& name, uint32_t number) {
  const bool exclude = list.starts_with('^');
  list.erase(0, exclude ? 1 : 0);
  const bool exact = list.starts_with('=');
  const auto entries = split(list.substr(exact ? 1 : 0), ", ");
  const bool listed = std::ranges::any_of(entries, [&](const std::string& entry) {
    const auto parts = split(entry, ":");
    return !parts.empty() && (exact ? name == parts[0] : name.starts_with(parts[0])) &&
           (parts.size() == 1 || parts[1] == std::to_string(number));
  });
  return entries.empty() || listed != exclude;
}

}  // namespace weft::node
