#include "daemon/diagnosis/fleet.h"

#include <fmt/format.h>

#include <set>
#include <stdexcept>
#include <utility>

#include "common/text.h"
#include "common/topology/hostlist.h"

namespace weft::diagnosis {
namespace {

constexpr std::size_t kMaxTiers = 4;

void check_index(const NodeInfo& info, int index) {
  if (index < 0 || index >= kMaxDevices)
    throw std::invalid_argument(fmt::format("node {} has a GPU or rail {}; the limit is 0 to {}",
                                            printable(info.name), index, kMaxDevices - 1));
}

}  // namespace

int Names::id(const std::string& name) {
  const auto [entry, is_new] = ids_.try_emplace(name, size());
  if (is_new) names_.push_back(name);
  return entry->second;
}

int Names::find(const std::string& name) const {
  const auto entry = ids_.find(name);
  return entry == ids_.end() ? kAll : entry->second;
}

const RailInfo* Node::rail(int index) const {
  if (index < std::ssize(info.rails) && info.rails[index].index == index) return &info.rails[index];
  const auto found = std::ranges::find(info.rails, index, &RailInfo::index);
  return found == info.rails.end() ? nullptr : &*found;
}

int Fleet::node_id(const std::string& name) {
  const int id = node_names_.id(name);
  nodes_.resize(node_names_.size());
  return id;
}

int Fleet::switch_id(const std::string& name) {
  const int id = switch_names_.id(name);
  switches_.resize(switch_names_.size());
  return id;
}

Fleet::Change Fleet::set_node(const NodeInfo& info) {
  for (const int gpu : info.gpus) check_index(info, gpu);
  for (const RailInfo& rail : info.rails) check_index(info, rail.index);
  const int id = node_id(info.name);
  Node& node = nodes_[id];
  if (node.info == info) return Change::kNone;
  const bool replaced = !node.info.name.empty() && node.info.hardware != info.hardware;
  if (node.info.name.empty()) {
    const auto by_name = [&](int a, int b) { return natural_less(node_names_[a], node_names_[b]); };
    all_.insert(std::ranges::upper_bound(all_, id, by_name), id);
  }
  node.info = info;
  node.hardware = hardware_.id(info.hardware);
  node.key = keys_.id(info.pairing_key);
  stale_ = true;
  return replaced ? Change::kHardware : Change::kDetails;
}

void Fleet::set_topology(const Topology& topology) {
  topology_ = topology;
  std::erase_if(topology_.switches, [](const Switch& entry) { return entry.is_block; });
  stale_ = true;
}

void Fleet::refresh() {
  if (!std::exchange(stale_, false)) return;
  for (int i = 0; i < std::ssize(all_); ++i) nodes_[all_[i]].order = i;
  place_nodes();
  count_hardware();
}

void Fleet::place_nodes() {
  std::unordered_map<std::string_view, int> leaves;
  std::map<int, std::set<int>> parents;
  for (const Switch& entry : topology_.switches) {
    const int id = switch_id(entry.name);
    for (const std::string& node : entry.nodes) leaves.emplace(node, id);
    for (const std::string& child : entry.switches) parents[switch_id(child)].insert(id);
  }
  // Above a switch with several parents, nobody can say which way a flow goes.
  const auto ancestry = [&](int leaf) {
    std::vector<int> chain{leaf};
    while (chain.size() < kMaxTiers && parents[chain.back()].size() == 1) {
      const int parent = *parents[chain.back()].begin();
      if (std::ranges::find(chain, parent) != chain.end()) break;
      chain.push_back(parent);
    }
    return chain;
  };
  std::ranges::fill(switches_, FabricSwitch{});
  std::map<int, int> leaf_sizes;
  for (const auto& [name, leaf] : leaves) ++leaf_sizes[leaf];
  for (const auto& [leaf, size] : leaf_sizes)
    for (const int where : ancestry(leaf)) switches_[where].size += size;

  for (const int id : all_) {
    std::vector<int>& above = nodes_[id].above;
    above.clear();
    const auto leaf = leaves.find(node_names_[id]);
    if (leaf == leaves.end()) continue;
    for (const int where : ancestry(leaf->second)) {
      // No probe tells a root from the fabric as a whole, or a parent from its only child.
      const int size = switches_[where].size;
      if (!above.empty() && (size == std::ssize(leaves) || size == switches_[above.back()].size))
        continue;
      switches_[where].tier = std::max(switches_[where].tier, static_cast<int>(above.size()));
      switches_[where].nodes.push_back(id);
      above.push_back(where);
    }
  }
}

void Fleet::count_hardware() {
  population_.assign(hardware_.size(), 0);
  nodes_with_gpus_ = 0;
  std::map<std::pair<int, int>, std::map<double, int>> votes;
  for (const int id : all_) {
    const Node& node = nodes_[id];
    ++population_[node.hardware];
    nodes_with_gpus_ += node.info.gpus.size() > 1;
    for (const RailInfo& rail : node.info.rails)
      ++votes[{node.hardware, rail.index}][rail.line_rate > 0 ? rail.line_rate : 0];
  }
  std::set<int> rails;
  usual_rates_.clear();
  for (const auto& [nic, rates] : votes) {
    rails.insert(nic.second);
    // From the top, so that a tie goes to the higher rate: links fall back, never forward.
    usual_rates_[nic] = std::max_element(rates.rbegin(), rates.rend(), [](auto a, auto b) {
                          return a.second < b.second;
                        })->first;
  }
  rails_.assign(rails.begin(), rails.end());
}

double Fleet::usual_line_rate(int hardware, int rail) const {
  const auto found = usual_rates_.find({hardware, rail});
  return found == usual_rates_.end() ? 0 : found->second;
}

std::vector<int> Fleet::neighbours(int node) const {
  std::vector<int> found;
  for (const int at : {nodes_[node].order - 1, nodes_[node].order + 1})
    if (at >= 0 && at < std::ssize(all_)) found.push_back(all_[at]);
  return found;
}

std::vector<int> Fleet::members(const Part& part) const {
  if (part.where == kAll) return all_;
  if (part.kind == Kind::kPair) return {part.where, part.other};
  if (part.in_one_node()) return {part.where};
  return switches_[part.where].nodes;
}

bool Fleet::is_member(const Part& part, int node) const {
  if (part.where == kAll) return true;
  if (part.kind == Kind::kPair || part.in_one_node())
    return node == part.where || node == part.other;
  return nodes_[node].is_under(part.where);
}

bool Fleet::exists(const Part& part) const {
  return std::ranges::any_of(members(part), [&](int id) {
    const Node& node = nodes_[id];
    if (node.info.name.empty()) return true;  // it has yet to come back
    if (part.index == kAll) return true;
    if (part.inside()) return std::ranges::count(node.info.gpus, part.index) > 0;
    return node.rail(part.index) != nullptr;
  });
}

}  // namespace weft::diagnosis
