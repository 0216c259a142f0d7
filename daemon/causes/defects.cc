#include "daemon/causes/defects.h"

#include <fmt/core.h>

#include <algorithm>

namespace weft::causes {
namespace {

using Findings = std::vector<v1::Finding>;

bool are_most(size_t count, size_t among) {
  constexpr size_t kFewest = 3;
  return count >= kFewest && 2 * count > among;
}

// One finding in place of those of `alike`, which have the same `kind`.
v1::Finding widened(const Findings& alike, v1::Part part, const std::string& kind, size_t among) {
  v1::Finding wide = alike.front();
  wide.clear_node();
  wide.clear_gpu();
  wide.clear_nodes();
  wide.set_part(part);
  wide.set_summary(fmt::format("{} on {} of {} nodes", kind, alike.size(), among));
  for (const auto& one : alike) wide.add_nodes(one.node());
  return wide;
}

class DefectList {
 public:
  explicit DefectList(const Leaves& leaves) : leaves_(leaves) {}

  void count(const std::string& node, const v1::Inventory& inventory) {
    ++fleet_size_;
    Leaf& leaf = by_leaf_[leaf_of(node)];
    ++leaf.size;
    leaf.rails = std::max<size_t>(leaf.rails, inventory.rails_size());
  }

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

  Findings take() && {
    std::optional<v1::Finding> fleet;
    for (auto& [kind, alike] : by_kind_) {
      if (alike.front().has_rail()) {
        take_ports(kind, alike);
      } else if (!are_most(alike.size(), fleet_size_)) {
        std::ranges::move(alike, std::back_inserter(findings_));
      } else if (v1::Finding wide = widened(alike, v1::PART_FLEET, kind, fleet_size_); fleet) {
        fleet->mutable_summary()->append("; " + wide.summary());
      } else {
        fleet = std::move(wide);
      }
    }
    for (auto& [name, leaf] : by_leaf_) take_switch(name, leaf);
    if (fleet) findings_.push_back(std::move(*fleet));
    return std::move(findings_);
  }

 private:
  struct Leaf {
    size_t size = 0;
    size_t rails = 0;
    Findings dead_rails;
  };

  // Empty for a node that no topology places.
  std::string leaf_of(const std::string& node) const {
    const auto found = leaves_.find(node);
    return found == leaves_.end() ? "" : found->second;
  }

  void take_ports(const std::string& kind, const Findings& alike) {
    std::map<std::string, Findings> shares;
    for (const v1::Finding& one : alike) shares[leaf_of(one.node())].push_back(one);
    const auto is_switch = [&](const std::string& leaf) {
      const size_t size = by_leaf_.at(leaf).size;
      return !leaf.empty() && size < fleet_size_ && are_most(shares.at(leaf).size(), size);
    };
    const bool is_one_switch = shares.size() == 1 && is_switch(shares.begin()->first);
    if (!is_one_switch && are_most(alike.size(), fleet_size_)) {
      return findings_.push_back(widened(alike, v1::PART_RAIL, kind, fleet_size_));
    }
    for (const auto& [name, share] : shares) {
      if (is_switch(name)) {
        Leaf& leaf = by_leaf_.at(name);
        leaf.dead_rails.push_back(widened(share, v1::PART_SWITCH, kind, leaf.size));
      } else {
        findings_.insert(findings_.end(), share.begin(), share.end());
      }
    }
  }

  void take_switch(const std::string& name, Leaf& leaf) {
    if (!leaf.dead_rails.empty() && leaf.dead_rails.size() == leaf.rails) {
      leaf.dead_rails.resize(1);
      v1::Finding& whole = leaf.dead_rails.front();
      whole.clear_rail();
      whole.set_summary(fmt::format("every rail is down on most of the {} nodes", leaf.size));
    }
    for (v1::Finding& finding : leaf.dead_rails) {
      finding.set_switch_name(name);
      finding.mutable_summary()->append(" of switch " + name);
      findings_.push_back(std::move(finding));
    }
  }

  const Leaves& leaves_;
  size_t fleet_size_ = 0;
  std::map<std::string, Leaf> by_leaf_;
  std::map<std::string, Findings> by_kind_;
  Findings findings_;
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

std::vector<v1::Finding> find_defects(Fleet& fleet, const Leaves& leaves) {
  // One node for each hardware and number of GPUs.
  std::map<std::pair<std::string_view, int>, const v1::Inventory*> examples;
  DefectList defects(leaves);
  for (const auto& [name, node] : fleet.nodes()) {
    if (!node.now) continue;
    defects.count(name, *node.inventory);
    examples.try_emplace({node.listed_as, node.inventory->gpus_size()}, &*node.inventory);
  }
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
  return std::move(defects).take();
}

}  // namespace weft::causes
