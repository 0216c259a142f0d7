#include "daemon/node/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

namespace weft::node {
namespace {

// The kernel renumbers RDMA devices when one is absent at boot, so the address counts first.
std::string port_identity(const Port& port) {
  const auto& path = port.place().path();
  if (path.empty() || port.name() == port.interface()) return port.name();
  return fmt::format("{}/{}", *path.rbegin(), port.number());
}

}  // namespace

Layout load_layout(const std::filesystem::path& file) {
  Layout layout;
  std::ifstream in(file, std::ios::binary);
  return layout.ParseFromIstream(&in) ? layout : Layout();
}

bool save_layout(const Layout& layout, const std::filesystem::path& file) {
  const std::string draft = file.string() + ".new";
  std::ofstream out(draft, std::ios::binary);
  return layout.SerializeToOstream(&out) && out.flush() && rename(draft.c_str(), file.c_str()) == 0;
}

std::vector<GpuSlot> with_vanished(std::vector<GpuSlot> present, const Layout& past) {
  std::vector<GpuSlot> vanished;
  size_t known = 0;
  for (const GpuSlot& old : past.gpus()) {
    const auto now = std::ranges::find(present, old.pci_address(), &GpuSlot::pci_address);
    if (now == present.end()) {
      vanished.push_back(old);
      continue;
    }
    ++known;
    if (now->uuid().empty()) *now = old;
  }
  if (known == present.size()) present.insert(present.end(), vanished.begin(), vanished.end());
  std::ranges::sort(present, {}, &GpuSlot::pci_address);
  return present;
}

Ports with_vanished(Ports present, const google::protobuf::RepeatedPtrField<Port>& past) {
  Ports vanished;
  std::vector<bool> known(present.size());
  for (const Port& old : past) {
    const auto now = std::ranges::find(present, port_identity(old), port_identity);
    if (now == present.end()) {
      vanished.push_back(old);
      vanished.back().set_fault(missing_port(old.name()).fault());
      vanished.back().clear_rate();
      continue;
    }
    known[now - present.begin()] = true;
    now->set_was_up(old.was_up());
    now->set_best_rate(old.best_rate());
  }
  for (size_t i = 0; i < present.size(); ++i) {
    Port& port = present[i];
    port.set_was_up(port.was_up() || port.fault().empty());
    port.set_best_rate(std::max(port.best_rate(), port.rate()));
    // A newcomer replaces a vanished port of its own kind.
    const auto replaced = std::ranges::find(vanished, port.kind(), &Port::kind);
    if (!known[i] && !port.kind().empty() && replaced != vanished.end()) vanished.erase(replaced);
  }
  const bool all_new = !present.empty() && std::ranges::count(known, true) == 0;
  if (!all_new) present.insert(present.end(), vanished.begin(), vanished.end());
  return present;
}

Port missing_port(const std::string& name) {
  Port port;
  port.set_name(name);
  port.set_fault("is missing");
  port.mutable_place()->set_numa_node(-1);
  return port;
}

}  // namespace weft::node
