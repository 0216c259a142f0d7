#include <gmock/gmock.h>

#include "tests/model/cluster.h"

namespace weft::diagnosis::model {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Planner, IncludesEveryNicAndGpuInTheFirstRound) {
  for (int nodes = 2; nodes <= 21; ++nodes) {
    for (const bool gives_topology : {true, false}) {
      Cluster cluster({.nodes = nodes, .gpus = 4, .gives_topology = gives_topology}, 300);
      std::size_t ranks = 0;
      for (const Probe& probe : cluster.step()) ranks += probe.ranks.size();
      EXPECT_EQ(ranks, nodes * (2U + 4U)) << nodes;
    }
  }
}

TEST(Planner, LeavesALoneNodeUnmeasured) {
  Cluster cluster({.nodes = 1, .gpus = 1}, 10);
  cluster.run_for(100);
  EXPECT_EQ(cluster.rounds, 0);
  EXPECT_EQ(cluster.verdict(0), Verdict::kUnmeasured);
}

TEST(Planner, PairsOnlyEqualKeysOnRailsThatNodesHave) {
  Cluster cluster({}, 30);
  const auto key_of = [](int node) { return node == 15 ? "alone" : node % 2 == 0 ? "a" : "b"; };
  for (int node = 0; node < 16; ++node) {
    NodeInfo info = cluster.fabric.describe(node);
    info.pairing_key = key_of(node);
    if (node % 5 == 0) info.rails.erase(info.rails.begin());
    cluster.diagnoser.set_node(info);
  }
  cluster.fabric.defects = {{v1::PART_NIC, 6, 1}};
  for (int step = 0; step < 600; ++step) {
    for (const Probe& probe : cluster.step()) {
      for (const Rank& rank : probe.ranks) {
        EXPECT_STREQ(key_of(node_number(rank.node)), key_of(node_number(probe.ranks[0].node)));
        EXPECT_FALSE(node_number(rank.node) % 5 == 0 && rank.index == 0);
      }
    }
  }
  EXPECT_LT(cluster.rounds, 150);
  EXPECT_THAT(cluster.ever_found, ElementsAre("nic n6 1"));
  EXPECT_EQ(cluster.verdict(15), Verdict::kUnmeasured);
}

TEST(Planner, NeedsFewRoundsPerIntervalBesideStandingFaults) {
  Cluster cluster({}, 300);
  cluster.run_for(30);
  cluster.fabric.defects = {{v1::PART_NIC, 5, 1, 1}, {v1::PART_UPLINK, 2, 0, 0.5, true}};
  cluster.run_for(600);
  const int before = cluster.rounds;
  cluster.run_for(3000);
  EXPECT_LE(cluster.rounds - before, 32);
}

TEST(Planner, DoesNotCalibrateAgainForALeafThatLostANic) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Cluster cluster({}, 300, seed);
    cluster.run_for(299);
    cluster.fabric.defects = {{v1::PART_NIC, static_cast<int>(seed % 16), 1}};
    cluster.time += 30;
    EXPECT_LE(cluster.run_until_quiet(), 4) << seed;
    EXPECT_THAT(cluster.findings(), ElementsAre(cluster.fabric.defects[0].label()));
  }
}

TEST(Planner, KeepsOtherFlowsOffASmallLeafWhoseUplinkIsRetested) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Cluster cluster({.nodes = 24, .oversubscription = 2}, 300, seed);
    cluster.run_for(299);
    const int leaf = static_cast<int>(seed % 6);
    cluster.fabric.defects = {{v1::PART_UPLINK, leaf, 1, 0.3},
                              {v1::PART_NIC, static_cast<int>(4 * leaf + 4 + seed / 2) % 24, 1}};
    cluster.time += 30;
    EXPECT_LE(cluster.run_until_quiet(), 8) << seed;
    EXPECT_EQ(cluster.findings().size(), 2U) << seed;
  }
}

TEST(Planner, GivesUpOnProbesThatAreNoEvidence) {
  Cluster cluster({}, 1e6);
  cluster.run_for(30);
  cluster.fabric.defects = {{v1::PART_NIC, 5, 1}};
  cluster.probed_at.clear();
  cluster.step();
  cluster.fabric.disturb = [](const Probe&, Reading& reading) { reading = {}; };
  EXPECT_LE(cluster.run_until_quiet(), 16);
  cluster.run_for(2000);
  const int before = cluster.rounds;
  cluster.run_for(2000);
  EXPECT_EQ(cluster.rounds, before);
  EXPECT_THAT(cluster.ever_found, IsEmpty());
}

TEST(Planner, IgnoresReadingsOfANodeThatChangedMeanwhile) {
  Cluster cluster({.nodes = 2, .rails = 1}, 300);
  const auto probes = cluster.diagnoser.plan(cluster.occasion());
  cluster.diagnoser.set_node({"n1", "other"});
  cluster.diagnoser.set_topology({});
  cluster.diagnoser.observe(cluster.time, cluster.fabric.run(probes));
  EXPECT_EQ(cluster.verdict(1), Verdict::kUnmeasured);
  EXPECT_THROW(cluster.diagnoser.observe(cluster.time, {Reading{}}), std::invalid_argument);
}

TEST(Planner, NamesTheUplinkOfAMiddleTier) {
  Cluster cluster({.nodes = 36, .rails = 1}, 60);
  Topology topology = cluster.fabric.topology();
  topology.switches.push_back({"pod0", {}, {"leaf0", "leaf1", "leaf2"}});
  topology.switches.push_back({"pod1", {}, {"leaf3", "leaf4", "leaf5"}});
  topology.switches.push_back({"pod2", {}, {"leaf6", "leaf7", "leaf8"}});
  topology.switches.push_back({"core", {}, {"pod0", "pod1", "pod2"}});
  cluster.diagnoser.set_topology(topology);
  cluster.run_for(200);
  cluster.fabric.disturb = [](const Probe& probe, Reading& reading) {
    const auto in_pod = [](const Rank& rank) { return node_number(rank.node) < 12; };
    if (std::ranges::any_of(probe.ranks, in_pod) && !std::ranges::all_of(probe.ranks, in_pod))
      reading.bus_bandwidth /= 2;
  };
  cluster.run_for(600);
  EXPECT_THAT(cluster.ever_found, ElementsAre("uplink pod0"));
}

TEST(Planner, BlamesNoBlock) {
  Cluster cluster({}, 60);
  Topology topology = cluster.fabric.topology();
  for (Switch& entry : topology.switches) entry.is_block = true;
  cluster.diagnoser.set_topology(topology);
  cluster.run_for(30);
  cluster.fabric.defects = {{v1::PART_UPLINK, 1, 0}};
  cluster.run_for(900);
  EXPECT_THAT(cluster.ever_found, ElementsAre("path"));
}

TEST(Jobs, KeepTheirUplinksLightlyLoaded) {
  Cluster cluster({.nodes = 32, .per_leaf = 8, .rails = 1}, 10);
  cluster.busy = {0};
  std::array<int, 4> most{};
  for (int step = 0; step < 200; ++step) {
    std::array<int, 4> flows{};
    for (const Probe& probe : cluster.step()) {
      std::set<int> leaves;
      for (const Rank& rank : probe.ranks) leaves.insert(cluster.fabric.leaf_of(rank));
      for (const int leaf : leaves)
        most[leaf] = std::max(most[leaf], flows[leaf] += leaves.size() > 1);
    }
  }
  EXPECT_THAT(most, ElementsAre(testing::AllOf(testing::Ge(1), testing::Le(2)), 8, 8, 8));
}

// Jobs hold 95% of the nodes and node 40, but for those in `freed`. In each slice of 30 s, they
// send a burst through a quarter of the uplinks.
void run_jobs(Cluster& cluster, std::set<int>& bursting, int slices, const std::set<int>& freed) {
  Fabric& fabric = cluster.fabric;
  for (int slice = 0; slice < slices; ++slice) {
    bursting.clear();
    for (int leaf = 0; leaf < 8; ++leaf)
      if (fabric.chance() < 0.25) bursting.insert(leaf);
    for (int node = 0; slice % 10 == 0 && node < 128; ++node) {
      cluster.busy.insert(node);
      if (freed.contains(node) || (node != 40 && fabric.chance() < 0.05)) cluster.busy.erase(node);
    }
    cluster.run_for(30);
  }
}

TEST(Jobs, BurstsOnABusyFleetRaiseNothingAndASlowNicIsNamedOnceFree) {
  for (unsigned seed = 0; seed < 2; ++seed) {
    SCOPED_TRACE(seed);
    Cluster cluster({.nodes = 128, .per_leaf = 16, .noise = 0.01, .strays = 0.01}, 60, seed);
    Fabric& fabric = cluster.fabric;
    std::set<int> bursting;
    fabric.disturb = [&](const Probe& probe, Reading& reading) {
      std::set<int> leaves;
      for (const Rank& rank : probe.ranks) leaves.insert(fabric.leaf_of(rank));
      const auto bursts = [&](int leaf) { return bursting.contains(leaf); };
      if (leaves.size() > 1 && std::ranges::any_of(leaves, bursts)) reading.bus_bandwidth /= 2;
    };
    fabric.defects = {{v1::PART_NIC, 40, 1, 0.3}};
    run_jobs(cluster, bursting, 120, {});
    EXPECT_THAT(cluster.ever_found, IsEmpty());
    run_jobs(cluster, bursting, 4, {40, 41});
    EXPECT_THAT(cluster.findings(), ElementsAre("nic n40 1"));
    fabric.defects.clear();
    run_jobs(cluster, bursting, 20, {});
    EXPECT_THAT(cluster.findings(), ElementsAre("nic n40 1"));
  }
}

}  // namespace
}  // namespace weft::diagnosis::model
