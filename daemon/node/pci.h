#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "daemon/node/local.pb.h"

namespace weft::node {

// `device` is any path that leads to a PCI device in sysfs.
Place place_of(const std::filesystem::path& device);

// Higher is nearer. From kSameSwitch up, traffic between the two stays off the CPU.
inline constexpr int kSameSwitch = 3;
int nearness(const Place& a, const Place& b);

struct PciGpu {
  std::string address;
  std::string device_id;
  bool has_driver = false;
};

// NVIDIA's GPUs, less those that are set aside for virtual machines.
std::vector<PciGpu> pci_gpus(const std::filesystem::path& sysfs);

// "x16 at 32 GT/s", or empty.
std::string pcie_link(const std::filesystem::path& device);

// Whether Access Control Services on the switch port above `device` send peer-to-peer traffic
// through the CPU. Only root can read that.
bool acs_redirects(const std::filesystem::path& device);

}  // namespace weft::node
