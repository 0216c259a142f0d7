#include "daemon/node/signs.h"

#include <gmock/gmock.h>

#include "daemon/node/inspect/nvml.h"

namespace weft::node {
namespace {

using namespace std::chrono_literals;
using testing::IsEmpty;

const Clock::time_point kStart;

TEST(Signs, OldCountsResetsAndOneBurstAreNone) {
  Signs signs;
  for (const uint64_t count : {200, 200, 0, 1}) {
    signs.see_port("p", {{"link_downed", count}, {"symbol_error", count * 100}}, kStart);
  }
  EXPECT_THAT(signs.current(kStart), IsEmpty());
}

TEST(Signs, RepeatedTroubleShowsUntilItIsOld) {
  Signs signs;
  for (const uint64_t count : {0, 1, 2, 3}) {
    signs.see_port(
        "p",
        {{"link_downed", count}, {"symbol_error", count * 5}, {"port_xmit_discards", count * 99}},
        kStart);
  }
  EXPECT_THAT(
      signs.current(kStart + 14min),
      testing::ElementsAre("errors keep rising on p (symbol_error)", "the link of p is flapping"));
  EXPECT_THAT(signs.current(kStart + 16min), IsEmpty());
}

TEST(Signs, APowerCapIsNormalUnderAJobAndAPowerBrakeIsNot) {
  Signs signs;
  GpuReading capped, braked;
  capped.set_clock_events(nvml::kPowerCap);
  braked.set_clock_events(nvml::kPowerBrake | nvml::kHardwareSlowdown);
  for (int look = 0; look < 3; ++look) {
    signs.see_gpu(0, capped, kStart);
    signs.see_gpu(1, braked, kStart);
  }
  EXPECT_THAT(signs.current(kStart), testing::ElementsAre("GPU 1 is throttled: power brake"));
}

}  // namespace
}  // namespace weft::node
