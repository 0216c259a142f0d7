#include "daemon/node/port_errors.h"

#include <fmt/format.h>

#include "daemon/node/files.h"
#include "daemon/node/ports.h"

namespace weft::node {
namespace {

// The lower half of the port's first GID.
std::string read_guid(const fs::path& sysfs, const Port& port) {
  if (port.device().empty()) return "";
  const auto file =
      fmt::format("class/infiniband/{}/ports/{}/gids/0", port.device(), port.number());
  const auto groups = split(read_text(sysfs / file), ":");
  if (groups.size() != 8) return "";
  return fmt::format("0x{}", fmt::join(groups.begin() + 4, groups.end(), ""));
}

const char* kind_label(CounterKind kind) {
  if (kind == CounterKind::kLinkDown) return "link_down";
  return kind == CounterKind::kDamage ? "damage" : "traffic";
}

}  // namespace

PortErrors describe_errors(const fs::path& sysfs, int rail, const Port& port,
                           const Counters& counters) {
  PortErrors errors{.rail = rail, .port = port.name(), .guid = read_guid(sysfs, port)};
  for (const auto& [name, value] : counters) {
    errors.counters.push_back({name, kind_label(counter_kind(name)), value});
  }
  return errors;
}

}  // namespace weft::node
