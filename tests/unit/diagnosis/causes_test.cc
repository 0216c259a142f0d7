#include "daemon/causes/causes.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <functional>

namespace weft::causes {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kNodes = 6;
constexpr double kNow = 1e6;

v1::Inventory good_inventory() {
  v1::Inventory inventory;
  inventory.set_hardware("up to 8 x H100");
  for (int i = 0; i < 8; ++i) {
    v1::Gpu& gpu = *inventory.add_gpus();
    gpu.set_index(i);
    gpu.set_pci_address(fmt::format("0000:{}b:00.0", i));
    gpu.set_nvlinks(18);
    v1::Rail& rail = *inventory.add_rails();
    rail.set_index(i);
    rail.set_name(fmt::format("mlx5_{}", i));
    rail.set_line_rate(25e9);
    rail.set_rdma(true);
    rail.set_mtu(9000);
  }
  (*inventory.mutable_versions())["driver"] = "570.1";
  (*inventory.mutable_versions())["kernel"] = "6.8";
  return inventory;
}

v1::ProbeFacts carried_by(const char* network, bool gpu_direct) {
  v1::ProbeFacts facts;
  facts.set_network(network);
  facts.set_gpu_direct(gpu_direct);
  return facts;
}

std::vector<std::string> texts(const std::vector<v1::Cause>& causes) {
  std::vector<std::string> all;
  for (const auto& cause : causes) {
    EXPECT_NE(cause.next_step(), "") << cause.text();
    all.push_back(cause.text());
  }
  return all;
}

v1::Finding on(v1::Part part, const std::vector<std::string>& nodes,
               std::optional<int> index = {}) {
  v1::Finding finding;
  finding.set_part(part);
  finding.set_since(kNow);
  finding.mutable_nodes()->Assign(nodes.begin(), nodes.end());
  if (part <= v1::PART_NODE) finding.set_node(nodes[0]);
  if (index) part == v1::PART_GPU ? finding.set_gpu(*index) : finding.set_rail(*index);
  return finding;
}

v1::Finding failing(v1::Finding finding, v1::Scope scope, const char* detail) {
  v1::Evidence& evidence = *finding.add_evidence();
  evidence.set_scope(scope);
  evidence.set_symptom(v1::SYMPTOM_FAILS);
  evidence.set_detail(detail);
  return finding;
}

void take_down(v1::Inventory& inventory) {
  inventory.mutable_rails(2)->set_down(true);
  inventory.mutable_rails(2)->set_unusable("mlx5_2 is down");
}

class CausesTest : public testing::Test {
 protected:
  using Change = std::function<void(v1::Inventory&)>;

  CausesTest() {
    change_all([](v1::Inventory&) {});
    for (const auto& node : names) {
      for (int rail = 0; rail < 8; ++rail) network_facts(node, rail, carried_by("IB", true));
    }
  }

  void change(const std::string& node, const Change& edit) {
    v1::Inventory inventory = good_inventory();
    edit(inventory);
    causes.set_inventory(node, inventory);
  }
  void change_all(const Change& edit) {
    for (const auto& node : names) change(node, edit);
  }
  void all_healthy(double time) {
    for (const auto& node : names) causes.mark_healthy(node, time);
  }
  void network_facts(const std::string& node, int rail, const v1::ProbeFacts& facts) {
    causes.set_facts(node, v1::SCOPE_NETWORK, rail, facts);
  }
  std::vector<std::string> why(const v1::Finding& finding) {
    return texts(causes.explain(finding));
  }

  const std::vector<std::string> names{"n0", "n1", "n2", "n3", "n4", "n5"};
  Causes causes;
};

TEST_F(CausesTest, ALikeNodeHasNoCauseSignOrDefect) {
  all_healthy(0);
  EXPECT_THAT(why(on(v1::PART_NODE, {"n0"})), IsEmpty());
  EXPECT_THAT(why(on(v1::PART_PATH, {"n0", "n1"}, 1)), IsEmpty());
  EXPECT_THAT(why(on(v1::PART_NODE, {"stranger"})), IsEmpty());
  EXPECT_THAT(causes.signs("n0"), IsEmpty());
  EXPECT_THAT(causes.defects(), IsEmpty());
}

TEST_F(CausesTest, NamesTheOneHostWithoutGpuDirect) {
  for (const int rail : {0, 1}) network_facts("n1", rail, carried_by("IB", false));
  EXPECT_THAT(why(on(v1::PART_NODE, {"n1"})), Contains("GPUDirect RDMA off on mlx5_0, mlx5_1"));
  EXPECT_THAT(why(on(v1::PART_PATH, {"n0", "n1"}, 0)),
              Contains("on n1: GPUDirect RDMA off on mlx5_0"));
  EXPECT_THAT(why(on(v1::PART_NIC, {"n1"}, 5)), IsEmpty());
  EXPECT_EQ(causes.signs("n1").size(), 1);
}

TEST_F(CausesTest, AFleetFindingListsTheVersionsThatChangedEvenAfterARestart) {
  all_healthy(0);
  Causes restarted(causes.save());
  EXPECT_EQ(causes.save().profiles_size(), 1);
  v1::Inventory upgraded = good_inventory();
  (*upgraded.mutable_versions())["kernel"] = "6.11";
  for (const auto& node : names) restarted.set_inventory(node, upgraded);
  EXPECT_THAT(texts(restarted.explain(on(v1::PART_FLEET, {}))),
              ElementsAre("on n[0-5]: the kernel version was 6.8 when healthy, and is now 6.11"));
}

TEST_F(CausesTest, AChangeThatBrieflyPassedForHealthyIsListedAndAnOldOneIsNot) {
  all_healthy(0);
  change_all([](v1::Inventory& node) { (*node.mutable_versions())["driver"] = "580.2"; });
  all_healthy(kNow - 60);
  v1::Finding finding = on(v1::PART_FLEET, names);
  EXPECT_THAT(why(finding), ElementsAre(HasSubstr("driver version was 570.1")));
  finding.set_since(2 * kNow);
  EXPECT_THAT(why(finding), IsEmpty());
}

TEST_F(CausesTest, TellsOfSocketFallback) {
  network_facts("n2", 3, carried_by("Socket", false));
  EXPECT_EQ(why(on(v1::PART_NIC, {"n2"}, 3)).at(0),
            "fell back to sockets although an RDMA port is active: mlx5_3");
  change("n2", [](v1::Inventory& node) { node.mutable_rails(3)->set_rdma(false); });
  EXPECT_THAT(why(on(v1::PART_NIC, {"n2"}, 3)), Not(Contains(HasSubstr("fell back"))));
}

TEST_F(CausesTest, ShowsAcsOnAFleetThatWasNeverHealthy) {
  change_all([](v1::Inventory& node) { node.mutable_gpus(0)->set_acs_redirect(true); });
  EXPECT_THAT(why(on(v1::PART_FLEET, names)), ElementsAre(HasSubstr("ACS")));
  EXPECT_THAT(causes.signs("n0"), IsEmpty());
}

TEST_F(CausesTest, GivesALinksRateBesideItsPeers) {
  all_healthy(0);
  change("n3", [](v1::Inventory& node) { node.mutable_rails(4)->set_line_rate(12.5e9); });
  const char* text = "the link rate of mlx5_4 is 100 Gb/s, and its peers' is 200 Gb/s";
  EXPECT_THAT(why(on(v1::PART_NIC, {"n3"}, 4)), ElementsAre(text));
  EXPECT_THAT(texts(causes.signs("n3")), ElementsAre(text));
  EXPECT_THAT(causes.defects(), IsEmpty());
}

TEST_F(CausesTest, AFasterLinkAndOtherHardwareAreNoSigns) {
  change("n3", [](v1::Inventory& node) { node.mutable_rails(4)->set_line_rate(125e9); });
  change("n4", [](v1::Inventory& node) {
    node.set_hardware("older");
    node.mutable_rails(4)->set_line_rate(12.5e9);
  });
  for (const auto& node : names) EXPECT_THAT(causes.signs(node), IsEmpty());
}

TEST_F(CausesTest, ShowsLostNvlinksForAHangInsideTheNode) {
  change("n0", [](v1::Inventory& node) { node.mutable_gpus(6)->set_nvlinks(6); });
  EXPECT_THAT(why(failing(on(v1::PART_GPU, {"n0"}, 6), v1::SCOPE_NODE, "")),
              ElementsAre("the number of NVLinks up of GPU 6 is 6, and its peers' is 18",
                          HasSubstr("no network involved")));
}

TEST_F(CausesTest, ShowsThePhaseOfAHangAndTheMtuThatDiffers) {
  change("n0", [](v1::Inventory& node) { node.mutable_rails(1)->set_mtu(1500); });
  EXPECT_THAT(
      why(failing(on(v1::PART_NIC, {"n0"}, 1), v1::SCOPE_NETWORK, "hung in the data phase")),
      ElementsAre("the MTU of mlx5_1 is 1500, and its peers' is 9000",
                  HasSubstr("hung in the data phase")));
}

TEST_F(CausesTest, ShowsWhatDividesAPathsNodes) {
  for (const char* node : {"n3", "n4", "n5"}) {
    network_facts(node, 0, carried_by("IBext_v8", true));
    change(node, [](v1::Inventory& inventory) { inventory.add_settings("NCCL_NET_PLUGIN=sharp"); });
  }
  EXPECT_THAT(why(on(v1::PART_PATH, names, 0)),
              ElementsAre("the NCCL network of mlx5_0 differs: IB on n[0-2]; IBext_v8 on n[3-5]",
                          "the configuration differs: without NCCL_NET_PLUGIN=sharp on n[0-2]; "
                          "NCCL_NET_PLUGIN=sharp on n[3-5]"));
  for (const auto& node : names) EXPECT_THAT(causes.signs(node), IsEmpty());
}

TEST_F(CausesTest, PointsToFabricManagerWhenAllGpusFailTogether) {
  const auto found =
      causes.explain(failing(on(v1::PART_NODE, {"n0"}), v1::SCOPE_NODE, "error 802"));
  ASSERT_EQ(found.size(), 1);
  EXPECT_THAT(found[0].next_step(), HasSubstr("fabricmanager"));
}

TEST_F(CausesTest, NamesAGpuThatVanished) {
  change("n1", [](v1::Inventory& node) { node.mutable_gpus(5)->set_missing(true); });
  const auto defects = causes.defects();
  ASSERT_EQ(defects.size(), 1);
  EXPECT_EQ(std::tuple(defects[0].part(), defects[0].node(), defects[0].gpu()),
            std::tuple(v1::PART_GPU, "n1", 5U));
  EXPECT_THAT(why(defects[0]), ElementsAre("GPU 5 at 0000:5b:00.0 is missing"));
}

TEST_F(CausesTest, PeersRevealAGpuThatWasNeverThereButSixMayBeMeant) {
  change("n1", [](v1::Inventory& node) { node.mutable_gpus()->DeleteSubrange(3, 1); });
  change("n2", [](v1::Inventory& node) { node.mutable_gpus()->DeleteSubrange(6, 2); });
  const auto defects = causes.defects();
  ASSERT_EQ(defects.size(), 1);
  EXPECT_EQ(defects[0].summary(),
            "n1 has 7 GPUs, and its peers have 8: their GPU 3 at 0000:3b:00.0 is missing");
  EXPECT_THAT(texts(causes.signs("n2")),
              ElementsAre("the number of GPUs is 6, and its peers' is 8"));
}

TEST_F(CausesTest, APortIsADefectOnlyIfItShouldBeUp) {
  change("n4", take_down);
  ASSERT_EQ(causes.defects().size(), 1);
  EXPECT_EQ(causes.defects()[0].part(), v1::PART_NIC);
  EXPECT_THAT(why(causes.defects()[0]), ElementsAre("mlx5_2 is down"));
  change_all(take_down);
  EXPECT_THAT(causes.defects(), IsEmpty());
}

TEST_F(CausesTest, PortsThatAreDownOnMostOfALeafAreItsSwitchs) {
  const auto places = [&] {
    std::vector<std::string> found;
    for (const v1::Finding& defect : causes.defects()) {
      found.push_back(fmt::format("{} {}{} {}", v1::Part_Name(defect.part()), defect.node(),
                                  defect.switch_name(), defect.has_rail() ? "on a rail" : "whole"));
    }
    return found;
  };
  all_healthy(0);
  causes.set_leaves({{"n0", "a"}, {"n1", "a"}, {"n2", "a"}, {"n3", "a"}, {"n4", "b"}, {"n5", "b"}});
  for (const char* node : {"n0", "n1"}) change(node, take_down);
  EXPECT_THAT(places(), ElementsAre("PART_NIC n0 on a rail", "PART_NIC n1 on a rail"));
  for (const char* node : {"n2", "n3"}) change(node, take_down);
  EXPECT_THAT(places(), ElementsAre("PART_SWITCH a on a rail"));
  EXPECT_EQ(causes.defects()[0].summary(), "rail 2 is down on 4 of 4 nodes of switch a");
  for (const char* node : {"n0", "n1", "n2"}) {
    change(node, [](v1::Inventory& inventory) {
      for (v1::Rail& rail : *inventory.mutable_rails()) rail.set_down(true);
    });
  }
  EXPECT_THAT(places(), ElementsAre("PART_SWITCH a whole"));
  change_all(take_down);
  EXPECT_THAT(places(), ElementsAre("PART_RAIL  on a rail"));
}

TEST_F(CausesTest, ARailThatIsDownEverywhereOutlastsGoodProbesUntilItIsAccepted) {
  all_healthy(0);
  change_all(take_down);
  all_healthy(1);
  ASSERT_EQ(causes.defects().size(), 1);
  EXPECT_EQ(causes.defects()[0].part(), v1::PART_RAIL);
  causes.accept_down_ports();
  all_healthy(2);
  EXPECT_THAT(causes.defects(), IsEmpty());
}

TEST_F(CausesTest, WhatEveryNodeHasCondemnsNone) {
  all_healthy(0);
  change_all([](v1::Inventory& node) {
    take_down(node);
    node.set_driver_fault("Driver Not Loaded");
  });
  const auto defects = causes.defects();
  ASSERT_EQ(defects.size(), 2);
  EXPECT_EQ(defects[0].part(), v1::PART_RAIL);
  EXPECT_EQ(defects[1].part(), v1::PART_FLEET);
  EXPECT_FALSE(defects[0].has_node() || defects[1].has_node());
  EXPECT_EQ(defects[1].nodes_size(), kNodes);
}

TEST_F(CausesTest, AReportedSignIsNoDefectAndExplainsOnlyItsOwnDevice) {
  change_all([](v1::Inventory& node) { node.add_signs("the link of mlx5_1 is flapping"); });
  EXPECT_THAT(causes.defects(), IsEmpty());
  EXPECT_EQ(causes.signs("n0").size(), 1);
  EXPECT_EQ(why(on(v1::PART_NIC, {"n0"}, 1)).size(), 1);
  EXPECT_THAT(why(on(v1::PART_NIC, {"n0"}, 2)), IsEmpty());
}

TEST_F(CausesTest, ControlsTellASlowGpuFromASlowLink) {
  v1::ProbeFacts facts;
  for (int gpu = 0; gpu < 4; ++gpu) {
    auto& control = *facts.add_controls();
    control.set_index(gpu);
    control.set_copy_bandwidth(1e12);
    control.set_gemm_flops(gpu == 2 ? 3e14 : 6e14);
  }
  causes.set_facts("n0", v1::SCOPE_NODE, {}, facts);
  EXPECT_THAT(
      why(on(v1::PART_GPU, {"n0"}, 2)),
      ElementsAre("GPU 2 itself is slow: it multiplies matrices at 50% of the others' speed"));
  EXPECT_THAT(why(on(v1::PART_GPU, {"n0"}, 1)), ElementsAre(HasSubstr("so its link is slow")));
}

TEST_F(CausesTest, ShowsWhatHappenedUnderLoad) {
  for (const auto& node : names) {
    v1::ProbeFacts facts;
    v1::GpuLoad& load = *facts.add_gpus();
    load.set_pcie_width(node == "n5" ? 8 : 16);
    if (node == "n5") {
      load.add_throttling("heat");
      v1::CounterRise& rise = *facts.add_counters();
      rise.set_device("mlx5_0");
      rise.set_counter("symbol_error");
      rise.set_rise(40);
    }
    network_facts(node, 0, facts);
  }
  EXPECT_THAT(why(on(v1::PART_NIC, {"n5"}, 0)),
              ElementsAre("GPU 0 throttled during the probe: heat",
                          "symbol_error of mlx5_0 rose by 40 during the probe",
                          "the PCIe width under load of GPU 0 is 8, and its peers' is 16"));
}

TEST_F(CausesTest, AForgottenNodeIsNoPeer) {
  change("n0", take_down);
  for (int i = 1; i < kNodes; ++i) causes.forget(names[i]);
  EXPECT_THAT(causes.defects(), IsEmpty());
}

}  // namespace
}  // namespace weft::causes
