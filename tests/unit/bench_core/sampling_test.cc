#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>

#include "bench_core/sweep/ladder.h"
#include "bench_core/sweep/spec.h"

namespace weft::bench {
namespace {

constexpr Goal kTestGoal{.sample_seconds = 1e-4, .precision = 0.01, .budget_seconds = 0.1};

Sampler sampled(const Goal& goal, const std::function<double()>& one_iteration) {
  Sampler sampler(goal, 0);
  while (const auto round = sampler.next()) {
    std::vector<double> seconds(round->samples);
    for (double& sample : seconds) sample = one_iteration() * round->iterations;
    sampler.add(seconds);
  }
  return sampler;
}

TEST(Sampler, StopsAtOnceOnSteadyTimes) {
  const Sampler sampler = sampled(kTestGoal, [] { return 0.5; });
  EXPECT_EQ(sampler.samples().size(), 3);
  EXPECT_EQ(sampler.iterations(), 1);
  EXPECT_EQ(sampler.stop_reason(), v1::STOP_REASON_CONVERGED);
}

TEST(Sampler, TimesShortOperationsInRunsAndEndsOnInstantOnes) {
  const Sampler sampler = sampled(kTestGoal, [] { return 3e-6; });
  EXPECT_EQ(sampler.iterations(), 34);
  EXPECT_DOUBLE_EQ(median(sampler.samples()), 3e-6);
  EXPECT_EQ(median(sampled(kTestGoal, [] { return 0; }).samples()), 0);
}

TEST(Sampler, ConvergedMediansAreUsuallyWithinThePrecision) {
  std::mt19937 random(3);
  std::normal_distribution noisy(1e-4, 3e-6);
  int close = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const Sampler sampler = sampled(kTestGoal, [&] { return noisy(random); });
    EXPECT_EQ(sampler.stop_reason(), v1::STOP_REASON_CONVERGED);
    close += std::abs(median(sampler.samples()) / 1e-4 - 1) <= 0.01 ? 1 : 0;
  }
  EXPECT_GE(close, 170);
}

TEST(Sampler, SaysWhenTheBudgetEndedIt) {
  std::mt19937 random(4);
  std::uniform_real_distribution wild(1e-3, 9e-3);
  const Sampler sampler = sampled(kTestGoal, [&] { return wild(random); });
  EXPECT_EQ(sampler.stop_reason(), v1::STOP_REASON_BUDGET);
  EXPECT_NEAR(static_cast<double>(sampler.samples().size()), 20, 5);
}

TEST(Sampler, TakesAFixedCountExactly) {
  const Sampler sampler =
      sampled({.least_samples = 2500, .fixed_iterations = 1}, [] { return 1e-6; });
  EXPECT_EQ(sampler.samples().size(), 2500);
  EXPECT_EQ(sampler.stop_reason(), v1::STOP_REASON_COUNT);
}

TEST(Statistics, MatchTheirDefinitions) {
  std::vector<double> values(200);
  std::ranges::generate(values, [next = 0]() mutable { return ++next; });
  EXPECT_EQ(median(values), 100.5);
  EXPECT_EQ(percentile(values, 0.99), 198);
  EXPECT_DOUBLE_EQ(spread(std::vector<double>{1, 2, 3}), 0.5);
}

// Where a probe ends on a link that lets `burst` bytes through at once.
uint64_t top_rung(double latency, double bytes_per_second, uint64_t burst) {
  std::vector<Rung> climbed;
  for (const uint64_t bytes : sizes(probe_spec())) {
    const double rate = bytes <= burst ? 20 * bytes_per_second : bytes_per_second;
    climbed.push_back({bytes, latency + static_cast<double>(bytes) / rate});
    if (is_top(climbed)) break;
  }
  return climbed.back().bytes;
}

TEST(Ladder, SizesItselfFromACrawlingLinkToNvlink) {
  EXPECT_EQ(top_rung(20e-6, 125e3, 16 << 10), 64 << 10);
  EXPECT_EQ(top_rung(20e-6, 12.5e6, 128 << 10), 256 << 10);
  EXPECT_EQ(top_rung(20e-6, 125e6, 128 << 10), 1 << 20);
  EXPECT_EQ(top_rung(30e-6, 49e9, 0), 256 << 20);
  EXPECT_EQ(top_rung(40e-6, 270e9, 0), 1 << 30);
}

TEST(Sampler, OutvotesAHiccupThatSpoiltTwoOfItsThreeSamples) {
  const auto sampled = [](const std::vector<double>& seconds) {
    Sampler sampler({.precision = 0.01, .budget_seconds = 0.01, .samples_if_scattered = 7}, 1);
    for (size_t taken = 0; sampler.next(); ++taken) sampler.add({&seconds.at(taken), 1});
    return sampler.samples();
  };
  EXPECT_EQ(median(sampled({1.45, 1.45, 1, 1, 1, 1, 1})), 1);
  EXPECT_EQ(sampled({1.05, 1.05, 1}).size(), 3);
}

TEST(Ladder, IsNotEndedByWaitingForACpu) {
  EXPECT_FALSE(is_top(std::vector<Rung>{{8, 20e-6}, {1024, 0.012}}));
  EXPECT_FALSE(is_top(std::vector<Rung>{{8, 0.008}, {256 << 10, 0.010}}));
}

TEST(Ladder, TakesTheLatencyAgainOnlyWhereThatCanSaveALongRung) {
  EXPECT_TRUE(hinges_on_latency({{8, 0.002}, {256 << 10, 0.021}}));
  EXPECT_FALSE(hinges_on_latency({{8, 0.0001}, {256 << 10, 0.021}}));
  EXPECT_FALSE(hinges_on_latency({{8, 0.002}, {64 << 10, 0.021}}));
  EXPECT_FALSE(hinges_on_latency({{8, 0.002}, {256 << 10, 0.003}}));
}

}  // namespace
}  // namespace weft::bench
