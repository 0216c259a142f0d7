#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include <random>

#include "bench_core/flags/values.h"
#include "bench_core/sweep/catalog.h"
#include "bench_core/sweep/spec.h"

namespace weft::bench {
namespace {

using testing::ElementsAre;

v1::SweepSpec spec_from(const std::string& text) {
  v1::SweepSpec spec;
  EXPECT_TRUE(
      google::protobuf::TextFormat::MergeFromString("min_bytes: 8 max_bytes: 64 " + text, &spec));
  return spec;
}

TEST(Catalog, HasOneRowPerEnumValueInOrder) {
  const auto check = [](auto table, int size) {
    ASSERT_EQ(table.size(), size);
    for (int id = 0; id < size; ++id) EXPECT_EQ(table[id].id, id);
  };
  check(collectives(), v1::Collective_ARRAYSIZE);
  check(datatypes(), v1::Datatype_ARRAYSIZE);
  check(reductions(), v1::Reduction_ARRAYSIZE);
}

TEST(Spec, StepsThroughSizes) {
  EXPECT_THAT(sizes(spec_from("")), ElementsAre(8, 16, 32, 64));
  EXPECT_THAT(sizes(spec_from("step_factor: 3 step_bytes: 1")), ElementsAre(8, 24));
  EXPECT_THAT(sizes(spec_from("min_bytes: 0 step_bytes: 30")), ElementsAre(0, 30, 60));
}

TEST(Spec, CountsMeasurements) {
  // 4 sizes x 2 placements x (2 reductions + 3 roots)
  const auto spec = spec_from(
      "collectives: [COLLECTIVE_ALL_REDUCE, COLLECTIVE_GATHER] root: -1 placement: PLACEMENT_BOTH "
      "reductions: [REDUCTION_MIN, REDUCTION_MAX]");
  EXPECT_EQ(measurement_count(spec, 3), 40);
}

TEST(Spec, RefusesWhatIsEndlessOrUnknown) {
  EXPECT_NO_THROW(validate(probe_spec()));
  for (const char* text : {"min_bytes: 0",
                           "min_bytes: 65",
                           "max_bytes: 18446744073709551615",
                           "max_bytes: 1000000 step_bytes: 1",
                           "step_bytes: 18446744073709551615",
                           "collectives: 99",
                           "datatypes: -1",
                           "reductions: [0, 0]",
                           "placement: 3",
                           "average: 9",
                           "blocking: 4",
                           "buffers: 4",
                           "mpi_operation: 3",
                           "root: -2",
                           "iterations: 4000000000",
                           "warmup: 4000000000",
                           "checks: 4000000000",
                           "budget_seconds: nan",
                           "budget_seconds: inf",
                           "misalignment: 4000000000",
                           "graph_launches: 1 cold: true",
                           "ladder: true min_bytes: 9",
                           "cycles: 10000 max_bytes: 100000"}) {
    EXPECT_THROW(validate(spec_from(text)), std::invalid_argument) << text;
  }
}

TEST(Spec, WhateverPassesFromRandomBytesIsBounded) {
  std::mt19937 random(5);
  const std::string seed =
      spec_from("root: -1 cycles: 3 step_bytes: 7 checks: 1").SerializeAsString();
  int passed = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string bytes = seed;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    v1::SweepSpec spec;
    if (!spec.ParseFromString(bytes)) continue;
    try {
      validate(spec);
    } catch (const std::invalid_argument&) {
      continue;
    }
    ++passed;
    ASSERT_THAT(measurement_count(spec, 1), testing::AllOf(testing::Gt(0), testing::Le(100'000)));
  }
  EXPECT_GT(passed, 100);
}

TEST(Values, ReadSizesAsPeopleTypeThem) {
  EXPECT_EQ(parse_size("8"), 8);
  EXPECT_EQ(parse_size(" 1k "), 1024);
  EXPECT_EQ(parse_size("1.5G"), 1610612736);
  EXPECT_EQ(parse_size("64 MiB"), 64 << 20);
  EXPECT_EQ(parse_size("2MB"), 2 << 20);
  for (const char* text : {"", "K", "-1", "1X", "1,5G", "nan", "inf", "1e30", "1KK"}) {
    EXPECT_THROW(parse_size(text), std::invalid_argument) << text;
  }
}

TEST(Values, ReadIntegersAndNames) {
  EXPECT_EQ(parse_integer("0x10", 0, 99), 16);
  EXPECT_THROW(parse_integer("5x", 0, 99), std::invalid_argument);
  EXPECT_THROW(parse_integer("99999999999999999999", 0, 99), std::invalid_argument);
  EXPECT_THAT(parse_datatypes({"Half, float16", "f8e5m2"}).values,
              ElementsAre(v1::DATATYPE_FLOAT16, v1::DATATYPE_FP8_E5M2));
  EXPECT_THAT(parse_collectives({"gather_perf"}).values, ElementsAre(v1::COLLECTIVE_GATHER));
  EXPECT_EQ(parse_reductions({"all"}).values.size(), 6);
  EXPECT_THROW(parse_reductions({"xor"}), std::invalid_argument);
}

}  // namespace
}  // namespace weft::bench
