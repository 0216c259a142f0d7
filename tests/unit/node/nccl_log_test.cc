#include "daemon/node/nccl_log.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>

namespace weft::node {
namespace {

using testing::ElementsAre;

v1::ProbeFacts facts_of(const std::vector<std::string>& lines, const char* end = "\n") {
  std::string log;
  for (const auto& line : lines) log += "host:7:9 [0] NCCL INFO " + line + end;
  v1::ProbeFacts facts;
  read_nccl_log(log, facts);
  return facts;
}

const char* const kDevices =
    "NET/IB : Using [0]mlx5_0:1/RoCE [1]mlx5_2:1/IB [2]mlx5_3:1/IB [RO]; OOB eth0:10.0.0.1<0>";

TEST(NcclLog, NamesOnlyTheNicsThatCarriedAChannel) {
  for (const char* end : {"\n", "\r\n"}) {
    const auto facts =
        facts_of({kDevices, "Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/2(3)/GDRDMA",
                  "Channel 01/0 : 1[0] -> 0[0] [receive] via NET/IB/2/GDRDMA/Shared"},
                 end);
    EXPECT_EQ(facts.network(), "IB");
    EXPECT_THAT(facts.nics(), ElementsAre("mlx5_3"));
    EXPECT_TRUE(facts.gpu_direct());
  }
}

TEST(NcclLog, ASelectedNetworkNeedNotBeUsed) {
  const auto facts =
      facts_of({"Using network Socket", "Channel 00 : 0[0] -> 1[1] via SHM/direct/direct",
                "Connected all rings, use ring PXN 0 GDR 1"});
  EXPECT_EQ(facts.network(), "");
  EXPECT_FALSE(facts.has_gpu_direct());
  EXPECT_THAT(facts.local_transports(), ElementsAre("SHM"));
}

TEST(NcclLog, FollowsAFusedDeviceToItsPorts) {
  const auto facts = facts_of(
      {kDevices, "NET/IB : Made virtual device [3] name=mlx5_2+mlx5_3 speed=400000 ndevs=2",
       "Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/3"});
  EXPECT_THAT(facts.nics(), ElementsAre("mlx5_2", "mlx5_3"));
  EXPECT_TRUE(facts.has_gpu_direct() && !facts.gpu_direct());
}

TEST(NcclLog, TellsSocketsAndPluginsFromInfiniBand) {
  const auto sockets = facts_of({kDevices, "NET/Socket : Using [0]ib0:10.1.0.1<0>",
                                 "Channel 00/0 : 0[0] -> 1[0] [send] via NET/Socket/0"});
  EXPECT_EQ(sockets.network(), "Socket");
  EXPECT_THAT(sockets.nics(), ElementsAre("ib0"));
  EXPECT_EQ(facts_of({"Channel 00 : 1[101d0] -> 8[101c0] [send] via NET/AWS Libfabric/1/GDRDMA"})
                .network(),
            "AWS Libfabric");
}

TEST(NcclLog, ATornLineDoesNotReadAsGpuDirectOff) {
  for (const std::string torn : {"1host:7:10 [0] NCCL INFO x", "1/GDR", "1/"}) {
    EXPECT_TRUE(facts_of({"Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/1/GDRDMA",
                          "Channel 01/0 : 0[0] -> 1[0] [send] via NET/IB/" + torn})
                    .gpu_direct())
        << torn;
  }
}

TEST(NcclLog, AnyLogGivesFewBytesOfValidFacts) {
  const auto piece =
      rc::gen::oneOf(rc::gen::arbitrary<std::string>(),
                     rc::gen::element<std::string>(" via ", " -> ", "NET/", "IB/", "1", "\n",
                                                   "NCCL WARN ", " : Using [", "]",
                                                   "Made virtual device [", "name=", "/GDRDMA"));
  EXPECT_TRUE(rc::check([&] {
    std::string log;
    for (const auto& part : *rc::gen::container<std::vector<std::string>>(piece)) log += part;
    v1::ProbeFacts facts, copy;
    read_nccl_log(log, facts);
    RC_ASSERT(copy.ParseFromString(facts.SerializeAsString()));
    RC_ASSERT(facts.ByteSizeLong() < 4096U);
  }));
}

}  // namespace
}  // namespace weft::node
