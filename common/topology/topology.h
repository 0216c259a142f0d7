#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace weft {

struct Switch {
  std::string name;
  std::vector<std::string> nodes;
  std::vector<std::string> switches;  // its children
  bool is_block = false;              // an NVLink domain, which is no switch and has no uplink
};

struct Topology {
  std::vector<Switch> switches;  // in the file's order
};

// Each node's leaf. A node on several belongs to the first.
using Leaves = std::unordered_map<std::string, std::string>;
Leaves leaves_of(const Topology& topology);

inline constexpr std::size_t kMaxTopologyBytes = 16 << 20;

// Reads Slurm's topology.conf or topology.yaml, told apart by their content. Throws
// std::runtime_error with a message that begins "FILE:LINE: ".
Topology read_topology(const std::filesystem::path& file);
Topology parse_topology(std::string_view text, std::string_view file = "topology");

}  // namespace weft
