#include "tests/model/cluster.h"

#include <algorithm>
#include <stdexcept>
#include <tuple>

namespace weft::diagnosis::model {

Cluster::Cluster(const Design& design, double seconds, unsigned seed)
    : fabric(design, seed), interval(seconds) {
  introduce();
}

void Cluster::introduce() {
  diagnoser.set_topology(fabric.topology());
  for (int node = 0; node < fabric.design.nodes; ++node) diagnoser.set_node(fabric.describe(node));
}

void Cluster::restart() {
  v1::DiagnosisState saved;
  if (!saved.ParseFromString(diagnoser.save().SerializeAsString()))
    throw std::logic_error("the saved state does not parse");
  diagnoser = Diagnoser(saved);
  probed_at.clear();
  introduce();
}

Occasion Cluster::occasion() const {
  Occasion occasion{time};
  for (int node = 0; node < fabric.design.nodes; ++node) {
    if (away.contains(node)) continue;
    (busy.contains(node) ? occasion.busy : occasion.idle).push_back(node_name(node));
    const auto last = probed_at.find(node);
    if (!busy.contains(node) && (last == probed_at.end() || time >= last->second + interval))
      occasion.due.push_back(node_name(node));
  }
  return occasion;
}

void Cluster::check(const std::vector<Probe>& probes) const {
  std::set<std::tuple<v1::Scope, int, int>> claimed;
  for (const Probe& probe : probes) {
    if (probe.ranks.size() < 2) throw std::logic_error("a probe of one rank");
    for (const Rank& rank : probe.ranks) {
      const int node = node_number(rank.node);
      if (busy.contains(node) || away.contains(node)) throw std::logic_error("a node is not idle");
      if (!claimed.emplace(probe.scope, node, rank.index).second)
        throw std::logic_error("a device is in two probes");
      const Rank& first = probe.ranks.front();
      if (probe.scope == v1::SCOPE_NODE ? rank.node != first.node : rank.index != first.index)
        throw std::logic_error("a probe leaves its node or rail");
    }
  }
}

std::vector<Probe> Cluster::step() {
  const Occasion now = occasion();
  std::vector<Probe> probes = diagnoser.plan(now);
  if (probes.empty()) {
    time += 1;
    return probes;
  }
  check(probes);
  std::set<std::string> probed;
  for (const Probe& probe : probes)
    for (const Rank& rank : probe.ranks) probed.insert(rank.node);
  for (const std::string& node : now.due)
    if (probed.contains(node)) probed_at[node_number(node)] = time;
  const std::vector<Reading> readings = fabric.run(probes);
  const bool hangs = std::ranges::count(readings, Reading::Kind::kFailed, &Reading::kind) > 0;
  time += hangs ? kHangSeconds : kRoundSeconds;
  ++rounds;
  diagnoser.observe(time, readings);
  for (const std::string& label : findings()) ever_found.insert(label);
  return probes;
}

void Cluster::run_for(double seconds) {
  for (const double end = time + seconds; time < end;) step();
}

int Cluster::run_until_quiet() {
  constexpr int kEndless = 150;
  int count = 0;
  while (!step().empty())
    if (++count == kEndless) throw std::logic_error("the follow-ups do not end");
  return count;
}

std::optional<double> Cluster::time_until(std::vector<std::string> expected, double limit) {
  std::ranges::sort(expected);
  for (const double start = time; time <= start + limit; step())
    if (findings() == expected) return time - start;
  return {};
}

}  // namespace weft::diagnosis::model
