#include "tests/model/random_trials.h"

#include <gtest/gtest.h>

namespace weft::diagnosis::model {
namespace {

TEST(RandomFabrics, HaveTheirFaultsNamedSoonAndLittleElse) {
  const Outcome outcome = run_trials(0, 70);
  ASSERT_GT(outcome.faults, 110);
  EXPECT_LE(outcome.missed.size(), 1U) << testing::PrintToString(outcome.missed);
  EXPECT_LE(outcome.wrong.size(), 2U) << testing::PrintToString(outcome.wrong);
  EXPECT_LE(outcome.uncleared.size(), 2U) << testing::PrintToString(outcome.uncleared);
  EXPECT_LE(outcome.rounds.at(outcome.rounds.size() / 2), 3);
}

}  // namespace
}  // namespace weft::diagnosis::model
