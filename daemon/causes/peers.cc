#include "daemon/causes/peers.h"

#include <utility>

namespace weft::causes {

Profile ProfilePool::share(Traits traits) {
  if (profiles_.size() >= sweep_at_) {
    std::erase_if(profiles_, [](const Profile& profile) { return profile.use_count() == 1; });
    sweep_at_ = 2 * profiles_.size() + 64;
  }
  return *profiles_.insert(std::make_shared<const Traits>(std::move(traits))).first;
}

void Peers::add(const Profile& profile) {
  ++members_[profile];
  tallies_.clear();
  oddities_.clear();
}

void Peers::remove(const Profile& profile) {
  if (--members_[profile] == 0) members_.erase(profile);
  tallies_.clear();
  oddities_.clear();
}

const Oddities& Peers::oddities(const Profile& profile) {
  const auto [entry, added] = oddities_.try_emplace(profile);
  if (!added) return entry->second;
  if (tallies_.empty()) {
    for (const auto& [member, count] : members_) {
      for (const auto& [key, value] : *member) {
        Tally& tally = tallies_[key];
        tally.nodes += count;
        tally.by_value[value] += count;
      }
    }
    // Only a value that half of the nodes have can be that of most of a node's peers.
    for (auto& [key, tally] : tallies_) {
      std::erase_if(tally.by_value,
                    [nodes = tally.nodes](const auto& v) { return 2 * v.second < nodes; });
    }
  }
  for (const auto& [key, own] : *profile) {
    for (const auto& [value, count] : tallies_.at(key).by_value) {
      if (value != own) entry->second[key] = {value, count};
    }
  }
  return entry->second;
}

NodeRecord& Fleet::edit(const std::string& name) {
  stale_.insert(name);
  return nodes_[name];
}

void Fleet::unlist(NodeRecord& node) {
  if (!node.now) return;
  Peers& peers = peers_.at(node.listed_as);
  peers.remove(node.now);
  if (peers.empty()) peers_.erase(node.listed_as);
  node.now = nullptr;
}

void Fleet::erase(const std::string& name) {
  if (!nodes_.contains(name)) return;
  unlist(nodes_.at(name));
  nodes_.erase(name);
  stale_.erase(name);
}

Fleet::Nodes& Fleet::nodes() {
  for (const auto& name : std::exchange(stale_, {})) {
    NodeRecord& node = nodes_.at(name);
    if (!node.inventory) continue;
    Traits traits;
    add_traits(*node.inventory, traits);
    for (const auto& [slot, facts] : node.facts) add_traits(slot, facts, traits);
    const Profile profile = share(std::move(traits));
    if (profile == node.now && node.listed_as == node.inventory->hardware()) continue;
    unlist(node);
    node.now = profile;
    node.listed_as = node.inventory->hardware();
    peers_[node.listed_as].add(profile);
  }
  return nodes_;
}

NodeRecord* Fleet::find(const std::string& name) {
  const auto found = nodes().find(name);
  return found != nodes_.end() && found->second.now ? &found->second : nullptr;
}

const Oddities& Fleet::oddities(const NodeRecord& node) {
  return peers_.at(node.listed_as).oddities(node.now);
}

}  // namespace weft::causes
