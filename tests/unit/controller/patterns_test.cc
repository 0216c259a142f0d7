#include <fmt/core.h>
#include <gmock/gmock.h>

#include <deque>

#include "bench_core/sweep/spec.h"
#include "daemon/controller/sweep_plan.h"

namespace weft::controller {
namespace {

struct DeafConnection final : Connection {
  void send(v1::ControllerMessage /*message*/) override {}
  void close(const std::string& /*reason*/) override {}
};

struct ModelledFleet {
  ModelledFleet(int count, int rails, int per_leaf = 4) {
    for (int index = 0; index < count; ++index) {
      Node& node = storage.emplace_back(fmt::format("n{}", index));
      node.connection = std::make_shared<DeafConnection>();
      for (int rail = 0; rail < rails; ++rail)
        node.stored.mutable_inventory()->add_rails()->set_index(rail);
      nodes.push_back(&node);
      if (index % per_leaf == 0)
        topology.switches.push_back({fmt::format("leaf{}", index / per_leaf)});
      topology.switches.back().nodes.push_back(node.name);
    }
  }

  Schedule schedule(v1::Pattern pattern) const {
    v1::SweepRequest request;
    request.set_pattern(pattern);
    return {nodes, request, topology};
  }

  std::deque<Node> storage;
  std::vector<Node*> nodes;
  Topology topology;
};

TEST(Patterns, ATournamentHasEveryPairOnceAndNoNodeTwiceInARound) {
  for (size_t count = 2; count <= 17; ++count) {
    const ModelledFleet fleet(static_cast<int>(count), 1);
    const Schedule schedule = fleet.schedule(v1::PATTERN_ALL_PAIRS);
    EXPECT_EQ(schedule.stages(), count % 2 == 0 ? count - 1 : count);
    std::set<std::string> pairs;
    for (size_t stage = 0; stage < schedule.stages(); ++stage) {
      std::set<Node*> seated;
      for (const PlannedGroup& planned : schedule.stage(stage)) {
        EXPECT_TRUE(pairs.insert(planned.group.hostlist()).second);
        for (const auto& member : planned.group.members)
          EXPECT_TRUE(seated.insert(member.node).second);
      }
    }
    EXPECT_EQ(pairs.size(), count * (count - 1) / 2);
    EXPECT_EQ(plan_of(schedule, bench::probe_spec(), false).groups(), pairs.size());
  }
}

TEST(Patterns, EveryLeafMeetsAnotherWithAllItsNodesAndNoNodeTwiceInAStage) {
  for (int leaves = 2; leaves <= 5; ++leaves) {
    const ModelledFleet fleet(4 * leaves, 1);
    const Schedule schedule = fleet.schedule(v1::PATTERN_LEAVES);
    std::set<Node*> crossed;
    for (size_t stage = 1; stage < schedule.stages(); ++stage) {
      std::set<Node*> seated;
      for (const PlannedGroup& planned : schedule.stage(stage)) {
        for (const auto& member : planned.group.members)
          EXPECT_TRUE(seated.insert(member.node).second);
      }
      crossed.merge(seated);
    }
    EXPECT_EQ(crossed.size(), fleet.nodes.size());
  }
}

TEST(Patterns, TenThousandNodesArePlannedOrRefusedWithoutListingEveryGroup) {
  const ModelledFleet fleet(10'000, 2, 20);
  EXPECT_EQ(plan_of(fleet.schedule(v1::PATTERN_LEAVES), bench::probe_spec(), true).groups(),
            30'000);
  EXPECT_THAT([&] { plan_of(fleet.schedule(v1::PATTERN_ALL_PAIRS), bench::probe_spec(), true); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("99990000 groups")));
  v1::SweepSpec spec = bench::probe_spec();
  spec.set_cycles(1000);
  EXPECT_THAT([&] { plan_of(fleet.schedule(v1::PATTERN_PAIRS), spec, true); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("measurements")));
  EXPECT_THAT([&] { plan_of(fleet.schedule(v1::PATTERN_RAILS), bench::probe_spec(), true); },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("10000 MPI ranks")));
}

}  // namespace
}  // namespace weft::controller
