#include "daemon/node/rails.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <set>

#include "daemon/node/layout.h"

namespace weft::node {
namespace {

Place behind_switch(int number, const std::string& address) {
  Place place;
  const std::string id = std::to_string(number);
  for (const auto& step : {"pci" + id, "root" + id, "switch" + id, address}) place.add_path(step);
  return place;
}

Port port_at(int pcie_switch, const std::string& name, const std::string& address) {
  Port port;
  port.set_name(name);
  port.set_device(name);
  port.set_kind("card");
  port.set_was_up(true);
  *port.mutable_place() = behind_switch(pcie_switch, address);
  return port;
}

TEST(Rails, EveryGpuHasARailAndNoPortIsMeasuredTwice) {
  const auto switches =
      rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 5)));
  EXPECT_TRUE(rc::check([&] {
    const auto gpu_switches = *rc::gen::resize(12, switches);
    const auto port_switches = *rc::gen::resize(32, switches);
    std::vector<GpuSlot> gpus;
    for (const int at : gpu_switches)
      *gpus.emplace_back().mutable_place() = behind_switch(at, "gpu");
    Ports ports;
    for (const int at : port_switches) {
      const std::string name = "nic" + std::to_string(ports.size());
      ports.push_back(port_at(at, name, name));
    }
    const auto rails = deal_ports(ports, gpus);
    RC_ASSERT(rails.size() == gpus.size());
    std::set<std::string> measured;
    for (size_t i = 0; i < rails.size(); ++i) {
      RC_ASSERT(!rails[i].ports.empty());
      if (rails[i].measured_by) RC_ASSERT(!rails[*rails[i].measured_by].measured_by.has_value());
      for (const Port& port : rails[i].ports) {
        if (!rails[i].measured_by) RC_ASSERT(measured.insert(port.name()).second);
        if (std::ranges::count(port_switches, gpu_switches[i]) > 0) {
          RC_ASSERT(port.place().path(0) == gpus[i].place().path(0));
        }
      }
    }
  }));
}

TEST(Rails, AnUncabledSecondPortIsNoPartOfTheFabric) {
  Ports ports{port_at(0, "a", "0000:01:00.0"), port_at(0, "b", "0000:01:00.1"),
              port_at(1, "c", "0000:02:00.0")};
  ports[1].set_was_up(false);
  ports[2].set_was_up(false);
  const Ports fabric = fabric_ports(ports, {});
  ASSERT_EQ(fabric.size(), 2);
  EXPECT_EQ(fabric[1].name(), "c");
}

TEST(Rails, ACardIsKnownByItsAddressWhenNamesShift) {
  Layout past;
  *past.add_rdma_ports() = port_at(0, "mlx5_0", "0000:01:00.0");
  *past.add_rdma_ports() = port_at(1, "mlx5_1", "0000:02:00.0");
  const Ports now = with_vanished({port_at(1, "mlx5_0", "0000:02:00.0")}, past.rdma_ports());
  ASSERT_EQ(now.size(), 2);
  EXPECT_EQ(now[1].fault(), "is missing");
  EXPECT_EQ(now[1].place().path(3), "0000:01:00.0");
}

TEST(Rails, ReadsNcclsListsAsNcclDoes) {
  EXPECT_TRUE(nccl_list_selects("", "mlx5_1", 1));
  EXPECT_TRUE(nccl_list_selects("mlx5_1", "mlx5_10", 1));
  EXPECT_FALSE(nccl_list_selects("=mlx5_1", "mlx5_10", 1));
  EXPECT_FALSE(nccl_list_selects("=mlx5_1:2", "mlx5_1", 1));
  EXPECT_FALSE(nccl_list_selects("^=mlx5_0,mlx5_1", "mlx5_1", 1));
  EXPECT_TRUE(nccl_list_selects("^mlx5_bond", "mlx5_1", 1));
}

TEST(Rails, RefusesOverridesThatMakeNoSense) {
  EXPECT_THAT(parse_rail_overrides({" 3 = a + b "}).at(3), testing::ElementsAre("a", "b"));
  for (const char* flag : {"mlx5_0", "x=a", "-1=a", "64=a", "0="}) {
    EXPECT_THROW(parse_rail_overrides({flag}), std::invalid_argument) << flag;
  }
  EXPECT_THROW(parse_rail_overrides({"0=a", "0=b"}), std::invalid_argument);
}

}  // namespace
}  // namespace weft::node
