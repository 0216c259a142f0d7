#include "daemon/node/pci.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>

#include "common/unique_fd.h"
#include "daemon/node/files.h"

namespace weft::node {
namespace {

// 0000:1b:00.0
bool is_pci_address(const std::string& name) {
  return name.size() >= 12 && std::ranges::count(name, ':') == 2 && name[name.size() - 2] == '.';
}

}  // namespace

Place place_of(const fs::path& device) {
  Place place;
  std::error_code error;
  for (const auto& component : fs::canonical(device, error)) {
    const std::string name = component;
    const bool root_complex = name.starts_with("pci") && name.find(':') != std::string::npos;
    if (root_complex) place.clear_path();
    if (root_complex || is_pci_address(name)) place.add_path(name);
  }
  const auto numa_node = read_number(device / "numa_node");
  place.set_numa_node(numa_node ? static_cast<int>(*numa_node) : -1);
  return place;
}

int nearness(const Place& a, const Place& b) {
  // One shared step is the root complex, and two a root port, below which there is a switch.
  const auto shared = std::ranges::mismatch(a.path(), b.path()).in1 - a.path().begin();
  if (shared > 0) return 1 + static_cast<int>(shared);
  return a.numa_node() >= 0 && a.numa_node() == b.numa_node() ? 1 : 0;
}

std::vector<PciGpu> pci_gpus(const fs::path& sysfs) {
  std::vector<PciGpu> gpus;
  for (const auto& address : list_names(sysfs / "bus/pci/devices")) {
    const fs::path device = sysfs / "bus/pci/devices" / address;
    if (read_text(device / "vendor") != "0x10de") continue;
    const std::string driver = link_name(device / "driver");
    if (read_text(device / "class").starts_with("0x03") && (driver.empty() || driver == "nvidia")) {
      gpus.push_back({address, read_text(device / "device"), !driver.empty()});
    }
  }
  return gpus;
}

std::string pcie_link(const fs::path& device) {
  const auto width = read_number(device / "current_link_width");
  const double speed = std::strtod(read_text(device / "current_link_speed").c_str(), nullptr);
  return width.value_or(0) > 0 && speed > 0 ? fmt::format("x{} at {:g} GT/s", *width, speed) : "";
}

bool acs_redirects(const fs::path& device) {
  constexpr uint32_t kFirstCapability = 0x100, kAcs = 0x000d, kRedirectBits = 0x000c;
  constexpr int kMaxCapabilities = 64;
  // A root complex, a root port, a switch's two ports and the device.
  if (place_of(device).path_size() < 5) return false;
  const UniqueFd config(open((device / "../config").c_str(), O_RDONLY | O_CLOEXEC));
  const auto word = [&](uint32_t offset) {
    uint32_t value = 0;
    return pread(config.get(), &value, sizeof value, offset) == sizeof value ? value : 0;
  };
  uint32_t offset = kFirstCapability;
  for (int i = 0; i < kMaxCapabilities && offset >= kFirstCapability; ++i) {
    const uint32_t header = word(offset);
    if ((header & 0xffff) == kAcs) return (word(offset + 4) >> 16 & kRedirectBits) != 0;
    offset = header >> 20;
  }
  return false;
}

}  // namespace weft::node
