#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/node/ports.h"

namespace weft::node {

struct RailPorts {
  Ports ports;
  // Rails that share a NIC would halve each other's readings, so only one of them is probed.
  std::optional<int> measured_by;
};

// The ports of the compute fabric, as opposed to storage and management: the kind that is nearest
// to the most GPUs, or else carries the most.
Ports fabric_ports(const Ports& ports, const std::vector<GpuSlot>& gpus);

// One rail for each GPU, with the ports nearest to it. None without ports.
std::vector<RailPorts> deal_ports(Ports ports, const std::vector<GpuSlot>& gpus);

// From --rail INDEX=PORT[+PORT...], where "none" stands for no port.
using RailOverrides = std::map<size_t, std::vector<std::string>>;
RailOverrides parse_rail_overrides(const std::vector<std::string>& flags);

bool names_any(const RailOverrides& overrides, const Ports& ports);

void override_rails(std::vector<RailPorts>& rails, const RailOverrides& overrides,
                    const Ports& known);

}  // namespace weft::node
