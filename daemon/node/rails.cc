#include "daemon/node/rails.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "common/text.h"
#include "common/topology/hostlist.h"
#include "daemon/node/files.h"
#include "daemon/node/layout.h"
#include "daemon/node/pci.h"

namespace weft::node {
namespace {

constexpr size_t kMaxRails = 64;

std::string address_of(const Port& port) {
  return port.place().path().empty() ? "" : *port.place().path().rbegin();
}

// The address without its function, which is all that a card's ports differ in.
std::string card_of(const Port& port) {
  const std::string address = address_of(port);
  return address.empty() ? port.device() : address.substr(0, address.size() - 1);
}

bool is_spare(const Port& port, const Ports& all) {
  return !port.was_up() && std::ranges::any_of(all, [&](const Port& other) {
    return other.was_up() && card_of(other) == card_of(port);
  });
}

int best_nearness(const GpuSlot& gpu, const Ports& ports) {
  int best = 0;
  for (const Port& port : ports) best = std::max(best, nearness(gpu.place(), port.place()));
  return best;
}

bool same_port(const Port& a, const Port& b) {
  return a.name() == b.name() && address_of(a) == address_of(b);
}

Ports::const_iterator find_port(const Ports& ports, const std::string& name) {
  return std::ranges::find_if(ports, [&](const Port& port) {
    return name == port.name() || name == fmt::format("{}:{}", port.device(), port.number());
  });
}

// Of the rails that share a port, the first with the best (lowest) claim measures it.
void mark_shared(std::vector<RailPorts>& rails, const std::function<int(size_t)>& claim) {
  std::vector<size_t> order(rails.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t rail) { return std::pair(claim(rail), rail); });
  for (auto rail = order.begin(); rail != order.end(); ++rail) {
    const auto owner = std::find_if(order.begin(), rail, [&](size_t earlier) {
      const Ports& ports = rails[earlier].ports;
      return !rails[earlier].measured_by &&
             std::ranges::find_first_of(ports, rails[*rail].ports, same_port) != ports.end();
    });
    rails[*rail].measured_by = owner != rail ? std::optional<int>(*owner) : std::nullopt;
  }
}

// Deals equally near ports out evenly. Of a surplus, the slowest are left over.
void deal_evenly(Ports ports, const std::vector<size_t>& gpus, std::vector<RailPorts>& rails) {
  while (ports.size() > gpus.size() && ports.size() % gpus.size() != 0) {
    ports.erase(
        std::ranges::min_element(ports.rbegin(), ports.rend(), {}, &Port::best_rate).base() - 1);
  }
  const size_t each = std::max<size_t>(1, ports.size() / gpus.size());
  for (size_t i = 0; i < gpus.size(); ++i) {
    const size_t first = i * ports.size() / gpus.size();
    for (size_t k = 0; k < each; ++k) rails[gpus[i]].ports.push_back(ports[first + k]);
  }
}

}  // namespace

Ports fabric_ports(const Ports& ports, const std::vector<GpuSlot>& gpus) {
  std::map<std::string, Ports> kinds;
  for (const Port& port : ports) {
    if (!is_spare(port, ports)) kinds[port.kind()].push_back(port);
  }
  const auto merit = [&](const auto& kind) {
    const Ports& members = kind.second;
    double rate = 0;
    for (const Port& port : members) rate += port.best_rate();
    const auto near = std::ranges::count_if(
        gpus, [&](const GpuSlot& gpu) { return best_nearness(gpu, members) >= kSameSwitch; });
    return std::tuple(std::ranges::any_of(members, &Port::was_up), near, rate,
                      kind.first.ends_with("InfiniBand"));
  };
  const auto best = std::ranges::max_element(kinds, {}, merit);
  return best != kinds.end() ? best->second : Ports();
}

std::vector<RailPorts> deal_ports(Ports ports, const std::vector<GpuSlot>& gpus) {
  if (ports.empty()) return {};
  std::ranges::sort(ports, [](const Port& a, const Port& b) {
    return address_of(a) != address_of(b) ? address_of(a) < address_of(b)
                                          : natural_less(a.name(), b.name());
  });
  std::vector<int> best;
  std::map<std::vector<size_t>, std::vector<size_t>> gpus_by_nearest;
  for (size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    best.push_back(best_nearness(gpus[gpu], ports));
    std::vector<size_t> nearest;
    for (size_t i = 0; i < ports.size(); ++i) {
      if (nearness(gpus[gpu].place(), ports[i].place()) == best[gpu]) nearest.push_back(i);
    }
    gpus_by_nearest[nearest].push_back(gpu);
  }
  std::vector<RailPorts> rails(gpus.size());
  for (const auto& [nearest, members] : gpus_by_nearest) {
    Ports theirs;
    for (const size_t i : nearest) theirs.push_back(ports[i]);
    deal_evenly(theirs, members, rails);
  }
  mark_shared(rails, [&](size_t gpu) { return -best[gpu]; });
  return rails;
}

RailOverrides parse_rail_overrides(const std::vector<std::string>& flags) {
  RailOverrides overrides;
  for (const auto& flag : flags) {
    const auto [index, list] = split_setting(flag);
    auto names = split(list, "+, \t");
    size_t rail = 0;
    if (!absl::SimpleAtoi(index, &rail) || rail >= kMaxRails || names.empty() ||
        overrides.contains(rail)) {
      throw std::invalid_argument(fmt::format(
          "--rail {}: expected INDEX=PORT[+PORT...] or INDEX=none, with each index once "
          "and below {}",
          printable(flag), kMaxRails));
    }
    if (absl::EqualsIgnoreCase(list, "none")) names.clear();
    overrides[rail] = names;
  }
  return overrides;
}

bool names_any(const RailOverrides& overrides, const Ports& ports) {
  return std::ranges::any_of(overrides, [&](const auto& rail) {
    return std::ranges::any_of(
        rail.second, [&](const auto& name) { return find_port(ports, name) != ports.end(); });
  });
}

void override_rails(std::vector<RailPorts>& rails, const RailOverrides& overrides,
                    const Ports& known) {
  if (overrides.empty()) return;
  rails.resize(std::max(rails.size(), overrides.rbegin()->first + 1));
  for (const auto& [index, names] : overrides) {
    rails[index] = {};
    for (const auto& name : names) {
      const auto found = find_port(known, name);
      rails[index].ports.push_back(found != known.end() ? *found : missing_port(name));
    }
  }
  mark_shared(rails, [&](size_t rail) {
    if (overrides.contains(rail)) return 0;
    return rails[rail].measured_by ? 2 : 1;
  });
}

}  // namespace weft::node
