#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "daemon/node/local.pb.h"

namespace weft::node {

using Ports = std::vector<Port>;
using Counters = std::map<std::string, uint64_t>;

Ports read_rdma_ports(const std::filesystem::path& sysfs);

// Those of `names` that exist. With no names: all that could reach another node, the one with the
// default route first.
Ports read_interfaces(const std::filesystem::path& sysfs, const std::vector<std::string>& names);

enum class CounterKind {
  kLinkDown,
  kDamage,   // of the cable or the port
  kTraffic,  // which congestion or a killed job raises too
};

Counters read_counters(const std::filesystem::path& sysfs, const Port& port);
CounterKind counter_kind(const std::string& name);

// NCCL's lists: an optional ^ to exclude, an optional = for whole names, then NAME[:PORT],...
bool nccl_list_selects(std::string list, const std::string& name, uint32_t number);

}  // namespace weft::node
