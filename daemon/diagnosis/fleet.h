#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/diagnosis/diagnoser.h"
#include "daemon/diagnosis/part.h"

namespace weft::diagnosis {

// Numbers for names, never reused.
class Names {
 public:
  int id(const std::string& name);
  int find(const std::string& name) const;  // kAll if it has none
  const std::string& operator[](int id) const { return names_[id]; }
  int size() const { return static_cast<int>(names_.size()); }

 private:
  std::unordered_map<std::string, int> ids_;
  std::vector<std::string> names_;
};

struct Node {
  NodeInfo info;  // empty for one that is known only from a saved finding
  int hardware = 0;
  int key = 0;
  int order = 0;           // by name
  std::vector<int> above;  // its leaf, then each parent below the root; empty if unplaced

  int leaf() const { return above.empty() ? kAll : above.front(); }
  bool is_under(int where) const { return std::ranges::find(above, where) != above.end(); }
  const RailInfo* rail(int index) const;
};

struct FabricSwitch {
  int tier = 0;  // 0 for a leaf
  int size = 0;  // nodes under it in the topology, known to us or not
  std::vector<int> nodes;

  // Up to this many flows leave an uplink of any usual design lightly loaded.
  int light_load() const { return std::max(1, size / 4); }
};

// Nodes and switches by number. Changes take effect at refresh(), so that many cost one pass.
class Fleet {
 public:
  enum class Change : std::uint8_t { kNone, kDetails, kHardware };
  Change set_node(const NodeInfo& info);
  void set_topology(const Topology& topology);
  void refresh();

  int node_id(const std::string& name);
  int switch_id(const std::string& name);
  int hardware_id(const std::string& name) { return hardware_.id(name); }
  const Names& node_names() const { return node_names_; }
  const Names& switch_names() const { return switch_names_; }
  const Names& hardware_names() const { return hardware_; }

  int size() const { return node_names_.size(); }
  const Node& node(int id) const { return nodes_[id]; }
  const FabricSwitch& switch_at(int id) const { return switches_[id]; }
  const std::vector<int>& rails() const { return rails_; }
  int population(int hardware) const {
    return hardware < std::ssize(population_) ? population_[hardware] : 0;
  }
  int nodes_with_gpus() const { return nodes_with_gpus_; }
  bool holds_all(int where) const { return std::ssize(switches_[where].nodes) == std::ssize(all_); }

  // What most NICs of this hardware state for the rail, or 0.
  double usual_line_rate(int hardware, int rail) const;

  std::vector<int> neighbours(int node) const;  // by name

  // The nodes that a part belongs to.
  std::vector<int> members(const Part& part) const;
  bool is_member(const Part& part, int node) const;
  bool exists(const Part& part) const;

 private:
  void place_nodes();
  void count_hardware();

  Names node_names_;
  Names switch_names_;
  Names hardware_;
  Names keys_;
  std::vector<Node> nodes_;
  std::vector<FabricSwitch> switches_;
  std::vector<int> all_;  // the nodes that were described, by name
  std::vector<int> rails_;
  std::vector<int> population_;
  std::map<std::pair<int, int>, double> usual_rates_;
  int nodes_with_gpus_ = 0;
  Topology topology_;
  bool stale_ = false;
};

}  // namespace weft::diagnosis
