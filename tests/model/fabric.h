#pragma once

#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "daemon/diagnosis/diagnoser.h"

namespace weft::diagnosis::model {

struct Design {
  int nodes = 16;
  int per_leaf = 4;
  int rails = 2;
  int gpus = 0;
  double oversubscription = 1;
  double noise = 0.001;
  double strays = 0;  // share of readings that are 5% to 60% low by chance
  bool states_line_rate = false;
  bool gives_topology = true;
};

struct Defect {
  v1::Part part = v1::PART_NIC;
  int where = -1;     // a node or a leaf
  int index = -1;     // a rail or a GPU; -1 for all
  double loss = 0.5;  // 1 hangs the probe
  bool under_load = false;
  bool corrupts = false;
  double duty = 1;

  // As labels() gives a finding on it.
  std::string label() const;
};

inline constexpr double kLineRate = 25e9;

std::string node_name(int node);
int node_number(const std::string& name);
// Such as "nic n3 1", "uplink leaf2" or "fleet", sorted.
std::vector<std::string> labels(const std::vector<v1::Finding>& findings);

// A model of a leaf-and-spine fabric, for tests. Flows share each uplink max-min fairly.
class Fabric {
 public:
  Fabric(const Design& chosen, unsigned seed);

  NodeInfo describe(int node) const;
  Topology topology() const;
  std::vector<Reading> run(const std::vector<Probe>& probes);
  int leaf_of(const Rank& rank) const { return node_number(rank.node) / design.per_leaf; }
  double chance() { return std::uniform_real_distribution<double>()(random_); }

  const Design design;
  std::vector<Defect> defects;
  // Has the last word on each reading, for trouble that no Defect describes.
  std::function<void(const Probe&, Reading&)> disturb;

 private:
  bool meets(const Defect& defect, const Probe& probe) const;
  std::set<int> leaves_left(const Probe& probe) const;
  double capacity(int leaf, int rail) const;
  void share_uplinks(const std::vector<Probe>& probes, std::vector<Reading>& readings) const;

  std::mt19937 random_;
};

}  // namespace weft::diagnosis::model
