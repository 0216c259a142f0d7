#include "daemon/controller/fleet.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "common/text.h"

namespace weft::controller {
namespace {

constexpr const char* kNewcomerKey = "newcomer";

// The nodes under a switch, at any depth.
class Descent {
 public:
  explicit Descent(Topology topology) : topology_(std::move(topology)) {
    for (const Switch& entry : topology_.switches) by_name_[entry.name] = &entry;
  }

  // False if there is no such switch.
  bool add_nodes_under(const std::string& name, std::vector<std::string>& nodes) {
    if (!by_name_.contains(name)) return false;
    for (std::vector<std::string> open{name}; !open.empty();) {
      const Switch* entry = by_name_.at(open.back());
      open.pop_back();
      if (!visited_.insert(entry).second) continue;
      nodes.insert(nodes.end(), entry->nodes.begin(), entry->nodes.end());
      open.insert(open.end(), entry->switches.begin(), entry->switches.end());
    }
    return true;
  }

 private:
  Topology topology_;
  std::unordered_map<std::string, const Switch*> by_name_;
  std::unordered_set<const Switch*> visited_;
};

}  // namespace

std::vector<int> Node::usable_gpus() const {
  std::vector<int> usable;
  for (const v1::Gpu& gpu : inventory().gpus()) {
    if (gpu.unusable().empty()) usable.push_back(static_cast<int>(gpu.index()));
  }
  return usable;
}

Fleet::Fleet(Store& store, std::filesystem::path topology_file)
    : store_(store), topology_file_(std::move(topology_file)) {
  reload_topology();
  newcomer_ = store_.load<v1::StoredNode>(kNewcomerKey);
  store_.load_nodes([this](const std::string& name, v1::StoredNode node, v1::StoredReadings last) {
    nodes_[name] = {.name = name, .stored = std::move(node), .last = std::move(last)};
  });
}

Node& Fleet::add(const std::string& name) {
  if (const auto known = nodes_.find(name); known != nodes_.end()) return known->second;
  if (nodes_.size() >= kMaxNodes) {
    throw std::invalid_argument(fmt::format("the fleet has reached {} nodes", kMaxNodes));
  }
  return nodes_[name] = {.name = name, .stored = newcomer_};
}

void Fleet::save() {
  if (unsaved_.empty()) return;
  const bool saved = store_.try_transact([this] {
    for (const auto& name : unsaved_) store_.save_node(name, nodes_.at(name).stored);
  });
  if (saved) unsaved_.clear();
}

std::vector<Node*> Fleet::select(const std::string& hostlist) {
  std::vector<Node*> chosen;
  if (absl::StripAsciiWhitespace(hostlist).empty()) {
    for (auto& [name, node] : nodes_) chosen.push_back(&node);
    return chosen;
  }
  std::optional<Descent> descent;
  std::vector<std::string> names;
  std::vector<std::string> unknown;
  for (std::string& name : expand_hostlist(hostlist)) {
    if (nodes_.contains(name)) {
      names.push_back(std::move(name));
      continue;
    }
    if (!descent) descent.emplace(topology());
    if (!descent->add_nodes_under(name, names)) unknown.push_back(std::move(name));
  }
  if (!unknown.empty()) {
    throw std::invalid_argument(
        fmt::format("no agent has connected as {:.200}; 'weft status' lists the nodes",
                    fold_hostlist(std::move(unknown))));
  }
  // A switch may also list nodes that run no agent.
  sort_names(names);
  for (const auto& name : names) {
    if (const auto node = nodes_.find(name); node != nodes_.end()) chosen.push_back(&node->second);
  }
  return chosen;
}

void Fleet::pause(const std::string& hostlist, bool paused) {
  const std::vector<Node*> chosen = select(hostlist);
  v1::StoredNode newcomer = newcomer_;
  if (hostlist.empty()) newcomer.set_paused(paused);
  store_.transact([&] {
    store_.save(kNewcomerKey, newcomer);
    for (const Node* node : chosen) {
      v1::StoredNode changed = node->stored;
      changed.set_paused(paused);
      store_.save_node(node->name, changed);
    }
  });
  newcomer_ = newcomer;
  for (Node* node : chosen) {
    if (node->stored.paused() && !paused) node->free_since = steady_now();
    node->stored.set_paused(paused);
  }
}

void Fleet::forget(const std::vector<Node*>& nodes) {
  for (const Node* node : nodes) {
    if (node->online() || node->batch != nullptr || node->sweeps > 0) {
      throw std::invalid_argument(node->name + " is still in use; stop its agent first");
    }
  }
  store_.transact([&] {
    for (const Node* node : nodes) store_.remove_node(node->name);
  });
  for (const Node* node : nodes) {
    unsaved_.erase(node->name);
    nodes_.erase(nodes_.find(node->name));
  }
}

Topology Fleet::topology() const {
  Topology merged = file_topology_;
  std::unordered_map<std::string, size_t> position;
  for (const Switch& entry : merged.switches) position.emplace(entry.name, position.size());
  const Leaves placed = leaves_of(merged);
  for (const auto& [name, node] : nodes_) {
    const std::string& leaf = node.stored.switch_name();
    if (leaf.empty() || placed.contains(name)) continue;
    const auto [entry, is_new] = position.emplace(leaf, merged.switches.size());
    if (is_new) merged.switches.push_back({.name = leaf});
    merged.switches[entry->second].nodes.push_back(name);
  }
  return merged;
}

void Fleet::reload_topology() {
  if (topology_file_.empty()) return;
  Topology topology = read_topology(topology_file_);
  if (topology.switches.empty()) {
    // A generator that failed leaves just such a file, and findings on switches would go with it.
    const std::string problem = printable(topology_file_.string()) + " names no switch";
    if (!file_topology_.switches.empty()) throw std::runtime_error(problem);
    spdlog::warn("{}", problem);
  }
  file_topology_ = std::move(topology);
}

std::vector<std::string> names_of(const std::vector<Node*>& nodes) {
  std::vector<std::string> names;
  names.reserve(nodes.size());
  for (const Node* node : nodes) names.push_back(node->name);
  return names;
}

std::string fold_names(const std::vector<Node*>& nodes) { return fold_hostlist(names_of(nodes)); }

}  // namespace weft::controller
