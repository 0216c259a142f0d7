#include "tests/model/fabric.h"

#include <algorithm>
#include <cctype>

#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis::model {
namespace {

constexpr double kNetworkRate = 0.92 * kLineRate;
constexpr double kInsideRate = 200e9;

std::string leaf_name(int leaf) { return "leaf" + std::to_string(leaf); }

std::string label_of(v1::Part part, const std::string& where, int index) {
  std::string label = v1::Part_Name(part).substr(std::string_view("PART_").size());
  for (char& letter : label) letter = static_cast<char>(std::tolower(letter));
  if (!where.empty()) label += " " + where;
  if (index >= 0 && part != v1::PART_PATH) label += " " + std::to_string(index);
  return label;
}

}  // namespace

std::string node_name(int node) { return "n" + std::to_string(node); }
int node_number(const std::string& name) { return std::stoi(name.substr(1)); }

std::string Defect::label() const {
  const bool is_leaf = part == v1::PART_SWITCH || part == v1::PART_UPLINK;
  return label_of(part, where < 0 ? "" : is_leaf ? leaf_name(where) : node_name(where), index);
}

std::vector<std::string> labels(const std::vector<v1::Finding>& findings) {
  std::vector<std::string> labels;
  for (const v1::Finding& finding : findings) {
    const bool has_index = finding.has_gpu() || finding.has_rail();
    labels.push_back(label_of(finding.part(), finding.node() + finding.switch_name(),
                              has_index ? static_cast<int>(finding.gpu() + finding.rail()) : -1));
  }
  std::ranges::sort(labels);
  return labels;
}

Fabric::Fabric(const Design& chosen, unsigned seed) : design(chosen), random_(seed) {}

NodeInfo Fabric::describe(int node) const {
  NodeInfo info{node_name(node), "model"};
  for (int gpu = 0; gpu < design.gpus; ++gpu) info.gpus.push_back(gpu);
  for (int rail = 0; rail < design.rails; ++rail)
    info.rails.push_back(
        {rail, "ib" + std::to_string(rail), design.states_line_rate ? kLineRate : 0});
  return info;
}

Topology Fabric::topology() const {
  Topology topology;
  for (int node = 0; design.gives_topology && node < design.nodes; ++node) {
    if (node % design.per_leaf == 0)
      topology.switches.push_back({leaf_name(node / design.per_leaf)});
    topology.switches.back().nodes.push_back(node_name(node));
  }
  return topology;
}

std::set<int> Fabric::leaves_left(const Probe& probe) const {
  std::set<int> leaves;
  for (const Rank& rank : probe.ranks) leaves.insert(leaf_of(rank));
  return leaves.size() > 1 ? leaves : std::set<int>{};
}

bool Fabric::meets(const Defect& defect, const Probe& probe) const {
  if ((probe.scope == v1::SCOPE_NODE) != (defect.part == v1::PART_GPU)) return false;
  return std::ranges::any_of(probe.ranks, [&](const Rank& rank) {
    if (defect.index >= 0 && defect.index != rank.index) return false;
    if (defect.part == v1::PART_SWITCH) return leaf_of(rank) == defect.where;
    if (defect.part == v1::PART_UPLINK)
      return leaf_of(rank) == defect.where && !defect.under_load && !leaves_left(probe).empty();
    return defect.where < 0 || node_number(rank.node) == defect.where;
  });
}

double Fabric::capacity(int leaf, int rail) const {
  double capacity = kNetworkRate * design.per_leaf / design.oversubscription;
  for (const Defect& defect : defects)
    if (defect.under_load && defect.where == leaf && (defect.index < 0 || defect.index == rail))
      capacity *= 1 - defect.loss;
  return capacity;
}

// The tightest uplink first, so that what its flows cannot use elsewhere is left for others.
void Fabric::share_uplinks(const std::vector<Probe>& probes, std::vector<Reading>& readings) const {
  std::map<std::pair<int, int>, std::vector<double*>> flows;
  for (std::size_t i = 0; i < probes.size(); ++i)
    for (const int leaf : leaves_left(probes[i]))
      flows[{leaf, probes[i].ranks[0].index}].push_back(&readings[i].bus_bandwidth);
  std::multimap<double, std::pair<int, int>> by_share;
  for (const auto& [uplink, rates] : flows)
    by_share.emplace(capacity(uplink.first, uplink.second) / double(rates.size()), uplink);
  for (const auto& [share, uplink] : by_share) {
    std::vector<double*>& rates = flows[uplink];
    sort_by(rates, [](const double* rate) { return *rate; });
    double left = capacity(uplink.first, uplink.second);
    for (std::size_t i = 0; i < rates.size(); ++i) {
      *rates[i] = std::min(*rates[i], left / double(rates.size() - i));
      left -= *rates[i];
    }
  }
}

std::vector<Reading> Fabric::run(const std::vector<Probe>& probes) {
  std::vector<Reading> readings;
  for (const Probe& probe : probes) {
    Reading& reading = readings.emplace_back(Reading{Reading::Kind::kMeasured});
    double loss = 0;
    for (const Defect& defect : defects) {
      if (!meets(defect, probe) || chance() >= defect.duty) continue;
      if (defect.corrupts) reading.kind = Reading::Kind::kWrongData;
      loss = std::max(loss, defect.loss);
    }
    if (loss == 1) reading = {Reading::Kind::kFailed, 0, "hung while moving data"};
    reading.bus_bandwidth =
        (probe.scope == v1::SCOPE_NODE ? kInsideRate : kNetworkRate) * (1 - loss);
  }
  share_uplinks(probes, readings);
  for (std::size_t i = 0; i < probes.size(); ++i) {
    readings[i].bus_bandwidth *= std::normal_distribution<double>(1, design.noise)(random_);
    if (chance() < design.strays) readings[i].bus_bandwidth *= 0.4 + 0.55 * chance();
    if (disturb) disturb(probes[i], readings[i]);
  }
  return readings;
}

}  // namespace weft::diagnosis::model
