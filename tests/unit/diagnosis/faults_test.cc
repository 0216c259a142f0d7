// Each kind of fault on a small fabric, at the pace of real rounds.
#include <gmock/gmock.h>

#include "tests/model/cluster.h"

namespace weft::diagnosis::model {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

struct FaultCase {
  std::string name;
  std::vector<Defect> defects;
  double allowance = 10;  // seconds beyond one interval
};

void PrintTo(const FaultCase& fault, std::ostream* out) { *out << fault.name; }

class SmallFabric : public testing::TestWithParam<std::tuple<FaultCase, double, double>> {};

TEST_P(SmallFabric, NamesTheFaultAloneInTimeAndClearsAfterRepair) {
  const auto& [fault, interval, oversubscription] = GetParam();
  std::vector<std::string> expected;
  expected.reserve(fault.defects.size());
  for (const Defect& defect : fault.defects) expected.push_back(defect.label());
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    Cluster cluster({.gpus = 4, .oversubscription = oversubscription}, interval, seed);
    cluster.run_for(30 + seed * (interval + 1.5));
    cluster.fabric.defects = fault.defects;
    ASSERT_TRUE(cluster.time_until(expected, interval + fault.allowance))
        << testing::PrintToString(cluster.findings());
    cluster.run_for(3 * interval + 60);
    EXPECT_THAT(cluster.findings(), testing::UnorderedElementsAreArray(expected));
    cluster.fabric.defects.clear();
    EXPECT_TRUE(cluster.time_until({}, interval + 15));
    cluster.run_for(2 * interval + 30);
    EXPECT_THAT(cluster.ever_found, testing::UnorderedElementsAreArray(expected));
    for (int node = 0; node < 16; ++node) EXPECT_EQ(cluster.verdict(node), Verdict::kHealthy);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Faults, SmallFabric,
    testing::Combine(
        testing::Values(FaultCase{"slow NIC", {{v1::PART_NIC, 5, 1, 0.1}}},
                        FaultCase{"black hole", {{v1::PART_NIC, 5, 1, 1}}, 40},
                        FaultCase{"slow GPU", {{v1::PART_GPU, 9, 2, 0.3}}},
                        FaultCase{"node", {{v1::PART_NODE, 2, -1, 0.4}}},
                        FaultCase{"switch", {{v1::PART_SWITCH, 1, 0, 0.6}}},
                        FaultCase{"thin uplink", {{v1::PART_UPLINK, 2, 0, 0.5, true}}},
                        FaultCase{"rail", {{v1::PART_RAIL, -1, 1, 0.3}}},
                        FaultCase{"fleet", {{v1::PART_FLEET, -1, -1, 0.2}}},
                        FaultCase{"two NICs",
                                  {{v1::PART_NIC, 1, 0, 0.1}, {v1::PART_NIC, 14, 0, 0.5}}},
                        FaultCase{"NIC and uplink",
                                  {{v1::PART_NIC, 1, 1, 0.3}, {v1::PART_UPLINK, 3, 0, 0.5, true}}}),
        testing::Values(2.0, 300.0), testing::Values(1.0, 2.0)));

TEST(Findings, NameEachOfTwoUplinksThoughHalfOfAllCrossingsAreSlow) {
  const std::vector<std::vector<Defect>> cases = {
      {{v1::PART_UPLINK, 0, 0, 0.5}, {v1::PART_UPLINK, 1, 1, 0.5}},
      {{v1::PART_UPLINK, 0, 0, 1}, {v1::PART_UPLINK, 1, 1, 1}},
      {{v1::PART_UPLINK, 0, 1, 0.3, true}, {v1::PART_UPLINK, 2, 1, 0.3, true}}};
  for (const std::vector<Defect>& defects : cases) {
    Cluster cluster({.nodes = 64, .per_leaf = 16}, 60);
    cluster.run_for(100);
    cluster.fabric.defects = defects;
    cluster.run_for(200);
    EXPECT_THAT(cluster.ever_found, ElementsAre(defects[0].label(), defects[1].label()));
  }
}

TEST(Findings, TellTheLossTheOnsetAndTheProof) {
  Cluster cluster({}, 60);
  cluster.run_for(100);
  const double broken = cluster.time;
  cluster.fabric.defects = {{v1::PART_NIC, 5, 1, 0.48}};
  cluster.run_for(3000);
  ASSERT_THAT(cluster.findings(), ElementsAre("nic n5 1"));
  const v1::Finding finding = cluster.diagnoser.findings()[0];
  EXPECT_NEAR(finding.loss(), 0.48, 0.01);
  EXPECT_NEAR(finding.since(), broken + 30, 32);
  EXPECT_EQ(finding.summary(), "NIC ib1 on n5 carries 52% of what it should");
  EXPECT_THAT(finding.evidence(), testing::SizeIs(testing::AllOf(testing::Ge(4), testing::Le(11))));
  cluster.run_until_quiet();
  for (int node = 0; node < 16; ++node) {
    const NodeHealth health = cluster.diagnoser.health(node_name(node));
    EXPECT_EQ(health.verdict, node == 5 ? Verdict::kFaulty : Verdict::kHealthy);
    ASSERT_EQ(health.ratios.size(), 2U);
    EXPECT_NEAR(health.ratios[1].value, node == 5 ? 0.52 : 1, 0.02) << node;
  }
}

TEST(Findings, CountRecurrencesUnderNewIds) {
  Cluster cluster({}, 10);
  cluster.run_for(30);
  for (unsigned times = 0; times < 3; ++times) {
    cluster.fabric.defects = {{v1::PART_NIC, 5, 1}};
    ASSERT_TRUE(cluster.time_until({"nic n5 1"}, 20));
    EXPECT_EQ(cluster.diagnoser.findings()[0].recurrences(), times);
    EXPECT_EQ(cluster.diagnoser.findings()[0].id(), times + 1);
    cluster.fabric.defects.clear();
    ASSERT_TRUE(cluster.time_until({}, 20));
    cluster.restart();
  }
}

TEST(Findings, StayOpenForAFlakyNic) {
  Cluster cluster({}, 10);
  cluster.run_for(30);
  cluster.fabric.defects = {{.where = 5, .index = 1, .duty = 0.5}};
  cluster.run_for(2000);
  ASSERT_THAT(cluster.findings(), ElementsAre("nic n5 1"));
  EXPECT_THAT(cluster.ever_found, ElementsAre("nic n5 1"));
  EXPECT_TRUE(cluster.diagnoser.findings()[0].intermittent());
  EXPECT_LE(cluster.diagnoser.findings()[0].recurrences(), 1U);
}

TEST(Findings, TellAFlakyNicFromTheOnlyPartnerThatItFailedWith) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    Cluster cluster({.nodes = 16, .per_leaf = 8, .rails = 1}, 0, seed);
    cluster.run_for(20);
    cluster.fabric.defects = {{.where = 5, .index = 0, .duty = 0.5}};
    EXPECT_TRUE(cluster.time_until({"nic n5 0"}, 60 * Cluster::kRoundSeconds)) << seed;
  }
}

TEST(WrongData, IsLocalised) {
  Cluster cluster({}, 60);
  cluster.run_for(30);
  cluster.fabric.defects = {{.where = 5, .index = 1, .loss = 0, .corrupts = true}};
  ASSERT_TRUE(cluster.time_until({"nic n5 1"}, 70));
  EXPECT_EQ(cluster.diagnoser.findings()[0].symptom(), v1::SYMPTOM_WRONG_DATA);
  cluster.fabric.defects.clear();
  EXPECT_TRUE(cluster.time_until({}, 70));
}

TEST(WrongData, IsAFindingEvenOnce) {
  Cluster cluster({}, 60);
  cluster.run_for(30);
  bool done = false;
  cluster.fabric.disturb = [&](const Probe&, Reading& reading) {
    if (!std::exchange(done, true)) reading.kind = Reading::Kind::kWrongData;
  };
  cluster.run_for(100);
  EXPECT_THAT(cluster.findings(), ElementsAre("path"));
  EXPECT_TRUE(cluster.time_until({}, 3600));
}

TEST(InsideANode, AFaultOfAllPairsOrOfTheRingAloneIsTheNodes) {
  for (const std::size_t fewest_ranks : {2U, 8U}) {
    Cluster cluster({.nodes = 4, .gpus = 8}, 60);
    cluster.run_for(30);
    cluster.fabric.disturb = [&](const Probe& probe, Reading& reading) {
      if (probe.scope == v1::SCOPE_NODE && probe.ranks[0].node == "n2" &&
          probe.ranks.size() >= fewest_ranks)
        reading.bus_bandwidth /= 4;
    };
    cluster.run_for(200);
    EXPECT_THAT(cluster.ever_found, ElementsAre("node n2"));
    cluster.fabric.disturb = nullptr;
    EXPECT_TRUE(cluster.time_until({}, 70));
  }
}

TEST(InsideANode, ALoneNodeShowsAGpuThatWasAlwaysSlow) {
  Cluster cluster({.nodes = 1, .gpus = 8}, 60);
  cluster.fabric.defects = {{v1::PART_GPU, 0, 5}};
  cluster.run_for(600);
  EXPECT_THAT(cluster.findings(), ElementsAre("gpu n0 5"));
}

TEST(Paths, TwoNodesCannotBeToldApart) {
  Cluster cluster({.nodes = 2, .rails = 1}, 60);
  cluster.run_for(30);
  cluster.fabric.defects = {{v1::PART_NIC, 1, 0}};
  ASSERT_TRUE(cluster.time_until({"path"}, 70));
  EXPECT_THAT(cluster.diagnoser.findings()[0].summary(), HasSubstr("n[0-1]"));
  const int before = cluster.rounds;
  cluster.run_for(600);
  EXPECT_LE(cluster.rounds - before, 20);
  cluster.fabric.defects.clear();
  EXPECT_TRUE(cluster.time_until({}, 70));
  EXPECT_THAT(cluster.ever_found, ElementsAre("path"));
}

TEST(Paths, AStrayAtTheEdgeOfAnUnknownLeafDoesNotMakeItsNodeFlaky) {
  int misled = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    Cluster cluster(
        {.nodes = 32, .per_leaf = 8, .rails = 1, .strays = 0.02, .gives_topology = false}, 0, seed);
    cluster.run_for(20);
    cluster.fabric.defects = {{v1::PART_UPLINK, 1, 0, 0.3}};
    cluster.run_for(20 * Cluster::kRoundSeconds);
    misled += cluster.ever_found.size() > cluster.ever_found.count("path");
  }
  EXPECT_LE(misled, 2);
}

TEST(Paths, OneSlowPairBlamesNeitherNode) {
  Cluster cluster({.nodes = 8, .rails = 1}, 10);
  cluster.run_for(30);
  cluster.fabric.disturb = [](const Probe& probe, Reading& reading) {
    const auto is_end = [](const Rank& rank) { return rank.node == "n1" || rank.node == "n2"; };
    if (std::ranges::count_if(probe.ranks, is_end) == 2) reading.bus_bandwidth /= 2;
  };
  cluster.run_for(900);
  EXPECT_THAT(cluster.ever_found, ElementsAre("path"));
}

// A node of a small set can fail three times before it meets another of its kind.
TEST(Paths, TwoSetsThatFailWhenMixedAreMostlyOneFinding) {
  int exact = 0;
  for (unsigned seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    const int every = std::array{2, 4, 8, 0}[seed % 4];
    const auto set_of = [&](const Rank& rank) {
      return every == 0 ? node_number(rank.node) < 8 : node_number(rank.node) % every == 0;
    };
    Cluster cluster({.rails = 1 + int(seed / 4 % 2), .gives_topology = seed < 16}, 60, seed);
    cluster.run_for(seed % 3 * 100);
    cluster.fabric.disturb = [&](const Probe& probe, Reading& reading) {
      for (const Rank& rank : probe.ranks)
        if (set_of(rank) != set_of(probe.ranks[0])) reading.kind = Reading::Kind::kFailed;
    };
    cluster.run_for(1500);
    exact +=
        cluster.ever_found.size() == 1 && cluster.findings() == std::vector<std::string>{"path"};
    cluster.fabric.disturb = nullptr;
    EXPECT_TRUE(cluster.time_until({}, 2400));
  }
  RecordProperty("exact", exact);
  EXPECT_GE(exact, 20);
}

}  // namespace
}  // namespace weft::diagnosis::model
