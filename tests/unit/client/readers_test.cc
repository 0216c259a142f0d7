#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <random>
#include <sstream>

#include "bench_core/formats/writer.h"
#include "bench_core/readers/reader.h"

namespace weft::bench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string kBanner = R"(# nccl-tests version 2.17.6 nccl-headers=22807 nccl-library=22807
# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 8 maxBytes 1048576 step: 2(factor) warmup iters: 5 iters: 20
#  Rank  0 Group  0 Pid 11 on 7a device  0 [0000:52:00] Some GPU
#  Rank  1 Group  0 Pid 12 on b device  0 [0000:43:00] Some GPU
)";
const std::string kTable =
    R"(#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong
        8       2  float  sum  -1    20.00   0.00   0.00  0    21.00   0.00   0.00  0
  1048576  262144  float  sum  -1  1.0e+02  10.49  10.49  0   110.00   9.53   9.53  0
)";
const std::string kFooter = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 5.0\n";
const std::string kRun = kBanner + kTable + kFooter;
const std::string kJson = R"({"version":3,"args":["/bin/reduce_perf"],"env":["KEY=secret"],
  "nccl_version":22903,"config":{"ngpus":2,"devices":[{"hostname":"a","device_info":"G"}]},
  "results":[{"size":1024,"count":256,"type":"float","redop":"max","root":"   1",
    "out_of_place":{"time":10.0,"alg_bw":0.1,"bus_bw":0.1,"nwrong":null}}],
  "out_of_bounds":{"count":0,"okay":"true"},"errors":[""]})";

std::vector<Block> blocks_in(const std::string& text) {
  std::istringstream in(text);
  std::vector<Block> blocks;
  read_results(in, [&](Block block) { blocks.push_back(std::move(block)); });
  return blocks;
}

std::string changed(const std::string& text, const std::string& from, const std::string& to) {
  EXPECT_THAT(text, HasSubstr(from));
  return absl::StrReplaceAll(text, {{from, to}});
}

std::string gist(const std::string& text) {
  std::string all;
  for (const Block& block : blocks_in(text)) {
    all += block.problem + ";";
    for (const v1::Measurement& row : block.rows) all += row.ShortDebugString() + "\n";
  }
  return all;
}

std::vector<std::string> problems_in(const std::string& text) {
  std::vector<std::string> problems;
  for (const Block& block : blocks_in(text))
    problems.push_back(block.problem.substr(0, block.problem.find(':')));
  return problems;
}

TEST(NcclText, ReadsARun) {
  const Block block = blocks_in(kRun).at(0);
  EXPECT_EQ(block.problem, "");
  EXPECT_THAT(block.nodes, ElementsAre("7a", "b"));
  EXPECT_EQ(block.settings.at("NCCL"), "2.28.7");
  EXPECT_EQ(block.settings.at("warmup iters"), "5");
  ASSERT_EQ(block.rows.size(), 4);
  EXPECT_DOUBLE_EQ(block.rows[2].time_seconds(), 100e-6);
  EXPECT_EQ(block.rows[3].bus_bandwidth(), 9.53e9);
  EXPECT_TRUE(block.rows[3].in_place());
}

TEST(NcclText, IsTheSameHoweverItWasSavedOrTorn) {
  std::string utf16 = "\xff\xfe";
  for (const char byte : kRun) utf16 += {byte, '\0'};
  for (const std::string& text :
       {utf16, "\xef\xbb\xbf" + kRun, changed(kRun, "\n", "\r\n"), changed(kRun, "\n", "\r"),
        changed(kRun, "  ", "\t"), changed(kRun, " ", "\xc2\xa0"),
        changed(kRun, "\n", "\x1b[0m\n\n"), "Our results\n```\n" + kRun + "```",
        changed(kRun, "\n", "\n[1,0]<stdout>:"), changed(kRun, "-1", "-1[1,0]<stdout>:"),
        changed(changed(kRun, "\n", "\n 0: "), "-1", "-10: "),
        changed(kRun, "-1",
                "-17a:11:11 [0] NCCL INFO Channel 00\n7a:11:11 [0] NCCL INFO 1 2 3 4\n"),
        changed(kRun, "-1", "-1BenchTime(), common.cu:561, "),
        changed(kRun, "10.49  0", "10.49  07a:11:11 [0] NCCL INFO Connected\n"),
        changed(kRun, "-1", "-1\nb:12:12 [0] net.cc:3 NCCL WARN slow\n")}) {
    EXPECT_EQ(gist(text), gist(kRun)) << text;
  }
}

TEST(NcclText, TellsWhichRunsAreNoGood) {
  EXPECT_THAT(problems_in(kTable), ElementsAre(""));
  EXPECT_THAT(problems_in(kBanner + kRun + kRun),
              ElementsAre("cut short before its first row", "", ""));
  EXPECT_THAT(problems_in(kBanner + kTable + kRun),
              ElementsAre("cut short after 1048576 bytes", ""));
  EXPECT_THAT(problems_in(kTable.substr(0, kTable.size() - 9)), ElementsAre("cut short"));
  EXPECT_THAT(
      problems_in(changed(kRun, "0 OK", "2 FAILED") + " .. b pid 12: Test failure x.cu:9\n"),
      ElementsAre("failed"));
  EXPECT_THAT(problems_in(changed(kRun, "5.0", "5.0 FAILED")), ElementsAre("failed"));
  EXPECT_THAT(problems_in(changed(kTable, "9.53  0", "9.53  1.6e+07")), ElementsAre("failed"));
  EXPECT_THAT(problems_in(kRun + "b: Test CUDA failure x.cu:9 'no device'\n"),
              ElementsAre("", "failed"));
  EXPECT_THAT(problems_in(changed(changed(kRun, "10.49  0", "0.00  0"), "9.53  0", "0.00  0")),
              ElementsAre("measured nothing"));
  EXPECT_THAT(problems_in(changed(kRun, ".", ",")), ElementsAre("cut short"));
  EXPECT_THROW(blocks_in("Dear diary\n"), std::invalid_argument);
}

TEST(NcclText, TellsAnOldLayoutsCollectiveFromItsColumns) {
  const auto collective = [](const std::string& names, const std::string& start) {
    const Block block = blocks_in("# size count type " + names +
                                  " time algbw busbw error time algbw busbw error\n" + start +
                                  " 10 1.5 1.2 2e-07 10 1.5 1.2 1e-07\n")
                            .at(0);
    EXPECT_EQ(block.problem, "");
    return block.rows.at(1).collective();
  };
  EXPECT_EQ(collective("redop", "4096 1024 float sum"), v1::COLLECTIVE_ALL_REDUCE);
  EXPECT_EQ(collective("redop", "4096 128 float sum"), v1::COLLECTIVE_REDUCE_SCATTER);
  EXPECT_EQ(collective("redop", "4096 128 float"), v1::COLLECTIVE_ALLTOALL);
  EXPECT_EQ(collective("", "4096 128 float"), v1::COLLECTIVE_ALL_GATHER);
  EXPECT_EQ(collective("", "4096 1024 float"), v1::COLLECTIVE_SENDRECV);
  EXPECT_EQ(collective("root", "4096 1024 float 0"), v1::COLLECTIVE_BROADCAST);
  EXPECT_EQ(collective("redop root", "4096 1024 float sum 0"), v1::COLLECTIVE_REDUCE);
  EXPECT_EQ(blocks_in(changed(kRun, "all_reduce", "hypercube")).at(0).foreign_name, "hypercube");
}

TEST(NcclText, GivesALongRunInPieces) {
  std::string text = kBanner + kTable;
  for (size_t row = 0; row < kMaxBlockRows; ++row) text += "8 2 float sum -1 1 1 1 0 1 1 1 0\n";
  size_t rows = 0;
  for (const Block& block : blocks_in(text + kFooter)) {
    EXPECT_LE(block.rows.size(), kMaxBlockRows);
    EXPECT_EQ(block.problem, "");
    rows += block.rows.size();
  }
  EXPECT_EQ(rows, 2 * kMaxBlockRows + 4);
}

TEST(NcclJson, ReadsARunWithoutItsEnvironment) {
  const Block block = blocks_in("From the vendor:\n```json\n" + kJson + "\n```\n").at(0);
  EXPECT_EQ(block.problem, "");
  EXPECT_EQ(block.ranks, 2);
  EXPECT_EQ(block.rows.at(0).collective(), v1::COLLECTIVE_REDUCE);
  EXPECT_EQ(block.rows[0].root(), 1);
  EXPECT_FALSE(block.rows[0].has_wrong());
  EXPECT_THAT(testing::PrintToString(block.settings), testing::Not(HasSubstr("secret")));
  EXPECT_THAT(problems_in(kJson + kJson.substr(0, kJson.find("\"out_of_b"))),
              ElementsAre("", "cut short"));
  EXPECT_THAT(problems_in(changed(kJson, "\"true\"", "\"false\"")), ElementsAre("failed"));
}

std::string written(Format format, const Block& block) {
  std::ostringstream out;
  const auto writer = make_writer(format, out, {.both_placements = true});
  writer->header(block.header);
  for (v1::Measurement row : block.rows) {
    row.mutable_nodes()->Add(block.nodes.begin(), block.nodes.end());
    writer->measurement(row);
  }
  writer->footer();
  return out.str();
}

TEST(OwnFormats, ReadBackWhatWasWritten) {
  Block block = blocks_in(kRun).at(0);
  EXPECT_EQ(gist(written(Format::kTable, block)), gist(kRun));
  block.nodes = {"=a\"", "b;c"};
  for (const Format format : {Format::kJson, Format::kCsv}) {
    EXPECT_EQ(gist(written(format, block)), gist(kRun));
    EXPECT_EQ(blocks_in(written(format, block)).at(0).nodes, block.nodes);
  }
}

TEST(Readers, RefuseDamageOnlyWithTheirOwnError) {
  const Block block = blocks_in(kRun).at(0);
  std::mt19937 random(1);
  for (const std::string& whole :
       {kRun, kJson, written(Format::kJson, block), written(Format::kCsv, block)}) {
    size_t read = 0;
    for (int trial = 0; trial < 500; ++trial) {
      std::string text = whole;
      for (int blow = 0; blow < 3; ++blow) {
        text.replace(random() % text.size(), random() % 20,
                     whole.substr(random() % whole.size(), random() % 20));
      }
      try {
        read += blocks_in(text).size();
      } catch (const std::invalid_argument& error) {
        EXPECT_STRNE(error.what(), "");
      }
    }
    EXPECT_GT(read, 0);
  }
}

}  // namespace
}  // namespace weft::bench
