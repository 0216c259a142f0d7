#include "daemon/causes/defects.h"

#include <fmt/core.h>

#include <algorithm>

namespace weft::causes {
namespace {

constexpr size_t kFewestForFleet = 3;

class DefectList {
 public:
  // `kind` reads alike on every node that has this defect.
  v1::Finding& add(const std::string& kind, v1::Part part, const std::string& node,
                   const std::string& summary) {
    v1::Finding& finding = by_kind_[kind].emplace_back();
    finding.set_part(part);
    finding.set_node(node);
    finding.add_nodes(node);
    finding.set_symptom(v1::SYMPTOM_FAILS);
    finding.set_loss(1);
    finding.set_summary(summary);
    return finding;
  }

  std::vector<v1::Finding> take(size_t fleet_size) {
    std::vector<v1::Finding> findings;
    std::optional<v1::Finding> fleet;
    for (auto& [kind, alike] : by_kind_) {
      if (alike.size() < kFewestForFleet || 2 * alike.size() <= fleet_size) {
        std::ranges::move(alike, std::back_inserter(findings));
        continue;
      }
      v1::Finding wide = alike.front();
      wide.clear_node();
      wide.clear_gpu();
      wide.clear_nodes();
      wide.set_part(wide.has_rail() ? v1::PART_RAIL : v1::PART_FLEET);
      wide.set_summary(fmt::format("{} on {} of {} nodes", kind, alike.size(), fleet_size));
      for (const auto& one : alike) wide.add_nodes(one.node());
      if (wide.has_rail()) {
        findings.push_back(std::move(wide));
      } else if (fleet) {
        fleet->mutable_summary()->append("; " + wide.summary());
      } else {
        fleet = std::move(wide);
      }
    }
    if (fleet) findings.push_back(std::move(*fleet));
    return findings;
  }

 private:
  std::map<std::string, std::vector<v1::Finding>> by_kind_;
};

bool has_address(const v1::Inventory& inventory, const std::string& address) {
  return std::ranges::count(inventory.gpus(), address, &v1::Gpu::pci_address) > 0;
}

// A GPU that the node has never shown. Nodes are sold with 6 GPUs, but not with 7.
void add_absent_gpu(const std::string& name, const v1::Inventory& inventory,
                    const v1::Inventory& peer, DefectList& defects) {
  if (inventory.gpus_size() % 2 == 0 || inventory.gpus_size() + 1 != peer.gpus_size()) return;
  std::vector<const v1::Gpu*> absent;
  for (const v1::Gpu& gpu : peer.gpus()) {
    if (!has_address(inventory, gpu.pci_address())) absent.push_back(&gpu);
  }
  const std::string summary = fmt::format("{} has {} GPUs, and its peers have {}", name,
                                          inventory.gpus_size(), peer.gpus_size());
  if (absent.size() != 1) {
    defects.add("a GPU is missing", v1::PART_NODE, name, summary);
    return;
  }
  defects
      .add("a GPU is missing", v1::PART_GPU, name,
           fmt::format("{}: their GPU {} at {} is missing", summary, absent[0]->index(),
                       absent[0]->pci_address()))
      .set_gpu(absent[0]->index());
}

void add_down_ports(Fleet& fleet, const std::string& name, const NodeRecord& node,
                    DefectList& defects) {
  for (const v1::Rail& rail : node.inventory->rails()) {
    if (!rail.down()) continue;
    const Key key{Kind::kPortState, rail.index()};
    const bool was_up =
        node.healthy && node.healthy->contains(key) && node.healthy->at(key) == "up";
    if (!was_up && !fleet.oddities(node).contains(key)) continue;  // never cabled, by all we know
    defects
        .add(fmt::format("rail {} is down", rail.index()), v1::PART_NIC, name,
             fmt::format("on {}, NIC {}", name, rail.unusable()))
        .set_rail(rail.index());
  }
}

}  // namespace

std::vector<v1::Finding> find_defects(Fleet& fleet) {
  // One node for each hardware and number of GPUs.
  std::map<std::pair<std::string_view, int>, const v1::Inventory*> examples;
  size_t fleet_size = 0;
  for (const auto& [name, node] : fleet.nodes()) {
    if (!node.now) continue;
    ++fleet_size;
    examples.try_emplace({node.listed_as, node.inventory->gpus_size()}, &*node.inventory);
  }
  DefectList defects;
  for (const auto& [name, node] : fleet.nodes()) {
    if (!node.now) continue;
    const v1::Inventory& inventory = *node.inventory;
    add_down_ports(fleet, name, node, defects);
    for (const v1::Gpu& gpu : inventory.gpus()) {
      if (!gpu.missing()) continue;
      defects
          .add(fmt::format("GPU {} is missing", gpu.index()), v1::PART_GPU, name,
               fmt::format("GPU {} ({}) of {} is missing", gpu.index(), gpu.pci_address(), name))
          .set_gpu(gpu.index());
    }
    if (!inventory.driver_fault().empty()) {
      defects.add(
          "the NVIDIA driver does not work", v1::PART_NODE, name,
          fmt::format("the NVIDIA driver of {} does not work: {}", name, inventory.driver_fault()));
    } else if (inventory.stuck_worker()) {
      defects.add("a worker cannot be killed", v1::PART_NODE, name,
                  fmt::format("a worker on {} cannot be killed", name));
    } else if (const auto peer = examples.find({node.listed_as, inventory.gpus_size() + 1});
               peer != examples.end() && fleet.oddities(node).contains({Kind::kGpuCount}) &&
               std::ranges::none_of(inventory.gpus(), &v1::Gpu::missing)) {
      add_absent_gpu(name, inventory, *peer->second, defects);
    }
  }
  return defects.take(fleet_size);
}

}  // namespace weft::causes
