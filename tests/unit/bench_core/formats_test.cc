#include <gmock/gmock.h>

#include <sstream>

#include "bench_core/formats/writer.h"

namespace weft::bench {
namespace {

using testing::HasSubstr;
using testing::Not;

v1::Measurement measured(const std::string& node, bool in_place, double microseconds) {
  v1::Measurement m;
  m.add_nodes(node);
  m.set_ranks(2);
  m.set_size_bytes(1048576);
  m.set_count(262144);
  m.set_reduction(v1::REDUCTION_SUM);
  m.set_in_place(in_place);
  m.set_time_seconds(microseconds * 1e-6);
  m.set_algorithm_bandwidth(12.345e9);
  m.set_bus_bandwidth(1234.56e9);
  m.set_wrong(0);
  return m;
}

std::string written(Format format, const std::vector<v1::Measurement>& measurements) {
  std::ostringstream out;
  const auto writer = make_writer(format, out, {.both_placements = true});
  for (const auto& measurement : measurements) writer->measurement(measurement);
  writer->footer();
  return out.str();
}

TEST(Table, PairsThePlacementsOfInterleavedGroups) {
  const std::string start = "     1048576        262144     float     sum      -1";
  const std::string rest = "   12.35  1234.6       0";
  const std::string table =
      written(Format::kTable, {measured("a", false, 1), measured("b", false, 2),
                               measured("a", true, 123456.7), measured("b", true, 123456789)});
  EXPECT_THAT(table,
              HasSubstr(start + "     1.00" + rest + "   123457" + rest + "\n# 2 ranks on b\n" +
                        start + "     2.00" + rest + "  1.2e+08" + rest));
  EXPECT_THAT(table, HasSubstr("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 1234.56"));
}

TEST(Table, KeepsAHalfRowAndGivesEachCollectiveItsFooter) {
  v1::Measurement wrong = measured("a", false, 1);
  wrong.set_collective(v1::COLLECTIVE_GATHER);
  wrong.set_wrong(5);
  const std::string table = written(Format::kTable, {measured("a", false, 1), wrong});
  EXPECT_THAT(table,
              HasSubstr("0      N/A     N/A     N/A     N/A\n# Out of bounds values : 0 OK"));
  EXPECT_THAT(table, HasSubstr("concluded: all_reduce_perf\n#\n# 2 ranks on a\n"
                               "# Collective test starting: gather_perf"));
  EXPECT_THAT(table, HasSubstr("# Out of bounds values : 1 FAILED"));
}

TEST(Formats, KeepANodeNameText) {
  const std::vector rows = {measured("=cmd\"\n\x1b[2J", false, 1)};
  EXPECT_THAT(written(Format::kCsv, rows), HasSubstr(R"(,"'=cmd""\x0a\x1b[2J",)"));
  EXPECT_THAT(written(Format::kJson, rows), HasSubstr(R"(["=cmd\"\n\u001b[2J"])"));
  EXPECT_THAT(written(Format::kTable, rows), Not(HasSubstr("\x1b")));
}

}  // namespace
}  // namespace weft::bench
