#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace weft::node {

class Port;

// One port of a rail, at the latest look at the hardware.
struct PortErrors {
  struct Counter {
    std::string name;
    const char* kind;  // "link_down", "damage" or "traffic"
    uint64_t value;
  };

  int rail = 0;
  std::string port;
  std::string guid;  // as the fabric's tools print it; empty without RDMA
  std::vector<Counter> counters;
};

PortErrors describe_errors(const std::filesystem::path& sysfs, int rail, const Port& port,
                           const std::map<std::string, uint64_t>& counters);

}  // namespace weft::node
