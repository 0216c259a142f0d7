#include <gmock/gmock.h>

#include "tests/model/cluster.h"

namespace weft::diagnosis::model {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Expectations, StandAfterAFewImmediateRounds) {
  Cluster cluster({}, 300);
  cluster.step();
  for (int node = 0; node < 16; ++node) EXPECT_EQ(cluster.verdict(node), Verdict::kHealthy);
  EXPECT_LE(1 + cluster.run_until_quiet(), 6);
  EXPECT_THAT(cluster.diagnoser.expectations(), testing::Not(IsEmpty()));
  for (const v1::Expectation& expectation : cluster.diagnoser.expectations()) {
    EXPECT_TRUE(expectation.settled()) << expectation.shape();
    EXPECT_NEAR(expectation.bus_bandwidth() / kLineRate, 0.92, 0.01);
  }
}

TEST(Expectations, OutgrowAFaultyNodeThatJoinedFirst) {
  Cluster cluster({}, 300);
  cluster.fabric.defects = {{v1::PART_NIC, 0, 1}};
  for (int node = 1; node < 16; ++node) cluster.away.insert(node);
  while (!cluster.away.empty()) {
    cluster.away.erase(cluster.away.begin());
    cluster.run_for(cluster.away.size() == 14 ? 10 : 1);
  }
  cluster.run_for(320);
  EXPECT_THAT(cluster.findings(), ElementsAre("nic n0 1"));
}

TEST(Expectations, NeverFollowASlowDecline) {
  Cluster cluster({.noise = 0.01}, 60);
  for (int step = 0; step <= 100; ++step) {
    cluster.fabric.defects = {{v1::PART_FLEET, -1, -1, 0.0012 * step}};
    cluster.run_for(120);
  }
  EXPECT_THAT(cluster.ever_found, ElementsAre("fleet"));
  EXPECT_NEAR(cluster.diagnoser.findings().at(0).loss(), 0.12, 0.015);
}

TEST(Expectations, ComeFromLineRateUntilTheLossIsAccepted) {
  Cluster cluster({.states_line_rate = true}, 60);
  cluster.fabric.defects = {{v1::PART_FLEET, -1, -1, 1 - 0.56 / 0.92}};
  EXPECT_TRUE(cluster.time_until({"fleet"}, 10));
  cluster.diagnoser.accept_baseline();
  EXPECT_THAT(cluster.findings(), IsEmpty());
  cluster.run_for(100);
  cluster.restart();
  cluster.ever_found.clear();
  cluster.run_for(600);
  EXPECT_THAT(cluster.ever_found, IsEmpty());
  cluster.fabric.defects[0].loss = 0.55;
  EXPECT_TRUE(cluster.time_until({"fleet"}, 70));
}

TEST(Expectations, AcceptAThinUplinkButNotASlowNic) {
  Cluster cluster({}, 60);
  cluster.run_for(30);
  cluster.fabric.defects = {{v1::PART_UPLINK, 2, 0, 0.5, true}, {v1::PART_NIC, 1, 1}};
  ASSERT_TRUE(cluster.time_until({"nic n1 1", "uplink leaf2 0"}, 70));
  cluster.diagnoser.accept_baseline();
  cluster.ever_found.clear();
  cluster.run_for(600);
  EXPECT_THAT(cluster.ever_found, ElementsAre("nic n1 1"));
}

TEST(Expectations, HoldANicAtHalfRateToItsPeers) {
  for (const int nodes : {2, 8}) {
    Cluster cluster({.nodes = nodes, .states_line_rate = true}, 60);
    NodeInfo halved = cluster.fabric.describe(1);
    halved.rails[0].line_rate /= 2;
    cluster.diagnoser.set_node(halved);
    cluster.fabric.defects = {{v1::PART_NIC, 1, 0}};
    EXPECT_TRUE(cluster.time_until({"nic n1 0"}, 15));
  }
}

TEST(Expectations, KeepOtherHardwareApart) {
  Cluster cluster({.noise = 0.01}, 20);
  const auto is_older = [](const Rank& rank) { return node_number(rank.node) % 3 == 0; };
  for (int node = 0; node < 16; node += 3) {
    NodeInfo older = cluster.fabric.describe(node);
    older.hardware = "older";
    cluster.diagnoser.set_node(older);
  }
  cluster.fabric.disturb = [&](const Probe& probe, Reading& reading) {
    if (std::ranges::any_of(probe.ranks, is_older)) reading.bus_bandwidth /= 2;
  };
  cluster.run_for(2000);
  EXPECT_THAT(cluster.ever_found, IsEmpty());
}

TEST(Noise, IsNotInflatedByAStandingFault) {
  Cluster cluster({.nodes = 128, .per_leaf = 16, .rails = 4, .noise = 0.005}, 60);
  cluster.run_for(30);
  cluster.fabric.defects = {{v1::PART_FLEET, -1, -1, 0.3}};
  cluster.run_for(600);
  for (const v1::Expectation& expectation : cluster.diagnoser.expectations())
    EXPECT_LT(expectation.noise(), 0.02) << expectation.shape();
}

TEST(Noise, OfAQuietNetworkDoesNotMakeStraysInsideNodesCredible) {
  Cluster cluster({.nodes = 128, .per_leaf = 16, .rails = 4, .gpus = 8, .noise = 0.01}, 10);
  Fabric& fabric = cluster.fabric;
  fabric.disturb = [&](const Probe& probe, Reading& reading) {
    if (probe.scope == v1::SCOPE_NODE && fabric.chance() < 0.08)
      reading.bus_bandwidth *= 0.5 + 0.4 * fabric.chance();
  };
  cluster.run_for(1500);
  EXPECT_THAT(cluster.ever_found, IsEmpty());
}

// Among a handful of probes, a spell can by chance keep to one NIC for three rounds.
TEST(Noise, SpellsOfLowReadingsSeldomRaiseAFinding) {
  int misled = 0;
  for (unsigned seed = 0; seed < 48; ++seed) {
    Cluster cluster({.nodes = seed % 2 == 0 ? 8 : 16, .rails = 1 + int(seed / 2 % 2)},
                    seed % 12 < 8 ? 2 : 30, seed);
    Fabric& fabric = cluster.fabric;
    for (int spell = 0; spell < 6; ++spell) {
      const double share = 0.3 + 0.7 * fabric.chance();
      const double least = 0.12 * fabric.chance();
      fabric.disturb = [&](const Probe&, Reading& reading) {
        if (fabric.chance() < share)
          reading.bus_bandwidth *= 1 - least - (0.12 - least) * fabric.chance();
      };
      cluster.run_for(10 + 50 * fabric.chance());
      fabric.disturb = nullptr;
      cluster.run_for(20 + 100 * fabric.chance());
    }
    misled += !cluster.ever_found.empty();
  }
  EXPECT_LE(misled, 3);
}

TEST(Restart, KeepsFindingsAndTheirAbilityToClearThoughTimeStepsBack) {
  Cluster cluster({.gpus = 4}, 60);
  cluster.run_for(30);
  cluster.fabric.defects = {
      {v1::PART_GPU, 3, 1}, {v1::PART_NIC, 5, 1}, {v1::PART_UPLINK, 2, 0, 0.5, true}};
  ASSERT_TRUE(cluster.time_until({"gpu n3 1", "nic n5 1", "uplink leaf2 0"}, 70));
  const auto before = cluster.diagnoser.findings();
  EXPECT_LT(cluster.diagnoser.save().ByteSizeLong(), 5'000U);
  cluster.restart();
  ASSERT_EQ(cluster.diagnoser.findings().size(), before.size());
  for (std::size_t i = 0; i < before.size(); ++i)
    EXPECT_EQ(cluster.diagnoser.findings()[i].DebugString(), before[i].DebugString());
  EXPECT_EQ(cluster.verdict(5), Verdict::kFaulty);
  cluster.run_for(100);
  EXPECT_EQ(cluster.findings(), labels(before));
  cluster.time -= 86'400;
  cluster.probed_at.clear();
  cluster.fabric.defects.clear();
  EXPECT_TRUE(cluster.time_until({}, 15));
}

}  // namespace
}  // namespace weft::diagnosis::model
