#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "daemon/causes/traits.h"

namespace weft::causes {

// Nearly all nodes have the same traits, so equal ones are stored and judged once.
using Profile = std::shared_ptr<const Traits>;

class ProfilePool {
 public:
  Profile share(Traits traits);

 private:
  struct ByValue {
    bool operator()(const Profile& a, const Profile& b) const { return *a < *b; }
  };

  std::set<Profile, ByValue> profiles_;
  size_t sweep_at_ = 64;
};

// A trait in which a node differs from most of its peers.
struct Oddity {
  std::string usual;
  int peers = 0;  // that have the usual value
};
using Oddities = std::map<Key, Oddity>;

// The nodes that have the same hardware.
class Peers {
 public:
  void add(const Profile& profile);
  void remove(const Profile& profile);
  bool empty() const { return members_.empty(); }
  // `profile` must have been added. The result is valid until the next change.
  const Oddities& oddities(const Profile& profile);

 private:
  struct Tally {
    int nodes = 0;
    std::map<std::string, int> by_value;
  };

  std::map<Profile, int> members_;
  // Both are filled on demand, and emptied by any change.
  std::map<Key, Tally> tallies_;
  std::map<Profile, Oddities> oddities_;
};

struct NodeRecord {
  std::optional<v1::Inventory> inventory;
  std::map<FactsSlot, v1::ProbeFacts> facts;
  Profile now;            // null without an inventory
  std::string listed_as;  // the hardware under which `now` is among the peers
  Profile healthy, earlier;
  double healthy_since = 0;
};

// Every node, with its profile and its peers kept up to date on demand.
class Fleet {
 public:
  using Nodes = std::map<std::string, NodeRecord>;

  // For a change of what its profile is made from.
  NodeRecord& edit(const std::string& name);
  void erase(const std::string& name);
  Profile share(Traits traits) { return pool_.share(std::move(traits)); }

  // The records, whose profiles may be stale.
  Nodes& records() { return nodes_; }
  // The same, with every profile current.
  Nodes& nodes();
  // Null if the node has sent no inventory.
  NodeRecord* find(const std::string& name);
  const Oddities& oddities(const NodeRecord& node);

 private:
  void unlist(NodeRecord& node);

  Nodes nodes_;
  std::set<std::string> stale_;
  std::map<std::string, Peers> peers_;
  ProfilePool pool_;
};

}  // namespace weft::causes
