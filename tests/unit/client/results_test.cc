#include <gmock/gmock.h>

#include <sstream>

#include "client/host_file.h"
#include "client/results/comparison.h"
#include "client/results/html.h"
#include "client/status_text.h"
#include "tests/unit/client/modelled_run.h"

namespace weft::client {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string printed(const std::function<void(Screen&)>& print) {
  testing::internal::CaptureStdout();
  Screen screen;
  print(screen);
  return testing::internal::GetCapturedStdout();
}

TEST(Summary, AThousandNodesFitOnAScreen) {
  const ModelledRun model(1000, v1::PATTERN_PAIRS);
  const Summary summary = summarize_run(model.digest, model.run);
  EXPECT_EQ(summary.verdict.code, kExitSuspect);
  EXPECT_THAT(summary.standouts, ElementsAre(HasSubstr("gpu-[0000-0001] on rail 0: slow")));
  const std::string sweep = printed([&](Screen& s) { print_summary(s, model.digest, summary); });
  EXPECT_LE(std::ranges::count(sweep, '\n'), 20) << sweep;
  const std::string status =
      printed([&](Screen& s) { print_status(s, modelled_status(model.names), false); });
  EXPECT_LE(std::ranges::count(status, '\n'), 40) << status;
}

TEST(Summary, OneSlowNodeOfThreeIsNamed) {
  const ModelledRun model(3, v1::PATTERN_ALL_PAIRS);
  EXPECT_THAT(summarize_run(model.digest, model.run).standouts,
              ElementsAre(HasSubstr("gpu-0001 on rail 0, whoever the partner")));
}

TEST(Summary, WhatWasNotMeasuredDoesNotPass) {
  ModelledRun model(2, v1::PATTERN_ALL_PAIRS);
  const auto code = [&] { return summarize_run(model.digest, model.run).verdict.code; };
  model.run.mutable_plan()->add_skipped()->set_nodes("other");
  EXPECT_EQ(code(), kExitHealthy);
  model.run.mutable_request()->set_nodes("gpu-[0000-0001],other");
  EXPECT_EQ(code(), kExitUnknown);
}

TEST(Summary, NamesStayText) {
  const ModelledRun model(4, v1::PATTERN_ALL_PAIRS, "<i>\"\x1b");
  const Summary summary = summarize_run(model.digest, model.run);
  const std::string html =
      html_report(model.digest, summary, {modelled_status(model.names).findings(0)});
  EXPECT_THAT(html, HasSubstr("&lt;i&gt;&quot;\\x1b"));
  EXPECT_THAT(html, Not(HasSubstr("<i>")));
  EXPECT_THAT(printed([&](Screen& s) { print_summary(s, model.digest, summary); }),
              Not(HasSubstr("\x1b")));
}

Comparison compared(const std::vector<Group>& before, const std::vector<Group>& after) {
  Sample first;
  Sample second;
  for (const Group& group : before) first.add(group);
  for (const Group& group : after) second.add(group);
  return compare(first, second, 0.05);
}

ExitCode against_usual(const Group& group) {
  return compared({modelled_group({"a", "b"}, 48e9)}, {group}).verdict.code;
}

TEST(Comparison, TellsALossFromNoise) {
  EXPECT_EQ(against_usual(modelled_group({"a", "b"}, 46.5e9, 23e-6)), kExitHealthy);
  EXPECT_EQ(against_usual(modelled_group({"a", "b"}, 96e9)), kExitHealthy);
  EXPECT_EQ(against_usual(modelled_group({"a", "b"}, 44e9)), kExitFaulty);
  EXPECT_EQ(against_usual(modelled_group({"a", "b"}, 48e9, 40e-6)), kExitFaulty);
  EXPECT_EQ(against_usual(modelled_group({"c", "d"}, 44e9)), kExitFaulty);

  Group hiccup = modelled_group({"a", "b"}, 48e9);
  hiccup.rows[2].set_time_seconds(1e-3);
  EXPECT_EQ(against_usual(hiccup), kExitHealthy);
  Group noisy = modelled_group({"a", "b"}, 44e9);
  for (v1::Measurement& row : noisy.rows) row.set_spread_ratio(0.1);
  EXPECT_EQ(against_usual(noisy), kExitHealthy);
}

TEST(Comparison, LaddersAreComparedAtTheirTopsWhereverThoseAre) {
  const auto ladder = [](double bandwidth, size_t rungs) {
    Group group = modelled_group({"a", "b"}, bandwidth);
    group.is_ladder = true;
    group.rows.resize(rungs);
    return group;
  };
  EXPECT_EQ(compared({ladder(1e8, 8)}, {ladder(1e8, 7)}).verdict.code, kExitHealthy);
  EXPECT_EQ(compared({ladder(1e8, 8)}, {ladder(0.9e8, 7)}).verdict.code, kExitFaulty);
}

TEST(Comparison, OneSlowGroupIsNotLostAmongMany) {
  std::vector<Group> before;
  before.reserve(100);
  for (int pair = 0; pair < 100; ++pair) {
    before.push_back(modelled_group({fmt::format("a{}", pair), fmt::format("b{}", pair)}, 48e9));
  }
  std::vector<Group> after = before;
  after[7] = modelled_group(before[7].nodes, 40e9);
  after[7].settings["driver"] = "580";
  const Comparison result = compared(before, after);
  EXPECT_EQ(result.changes[0].place, "a7,b7");
  EXPECT_EQ(result.changes[0].trend, Comparison::kSlower);
  EXPECT_EQ(result.changes[1].trend, Comparison::kSame);
  EXPECT_EQ(result.settings.at(0).after, "580");
}

TEST(Comparison, RefusesUnlikeThingsAndABadBaseline) {
  EXPECT_THROW(against_usual(modelled_group({"a", "b", "c"}, 48e9)), std::invalid_argument);
  Group failed = modelled_group({"a", "b"}, 48e9);
  failed.ending = Group::kFailed;
  EXPECT_EQ(against_usual(failed), kExitFaulty);
  EXPECT_THROW(compared({failed}, {modelled_group({"a", "b"}, 48e9)}), std::invalid_argument);
}

std::vector<std::string> hosts_in(const std::string& text) {
  std::istringstream in(text);
  return read_host_file(in);
}

TEST(HostFile, ReadsEveryLaunchersForm) {
  for (const std::string text :
       {"n1\nn2\n", "\xef\xbb\xbfn1\r\n\r\n  n2  ", "n1\rn2\r", "n1\nn1\nn2\nn2\n", "n[1-2]",
        "n[1, 2]:8", "# rack 7\nn1 slots=8 max_slots=8 # new\nn2\tslots = 8\n", "n1:8\nme@n2:8\n",
        "n1*8,n2*8,\n", "n1 8 all.q@n1\nn2 8 all.q@n2\n", "n1 n2", "\"n1\";\n\"n2\";\n;\n",
        "n1:4 ifhn=eth0\nn2:4:ifhn=eth0\n"}) {
    EXPECT_THAT(hosts_in(text), ElementsAre("n1", "n2")) << text;
  }
  EXPECT_THROW(hosts_in("# nothing\n"), std::invalid_argument);
  EXPECT_THROW(hosts_in("n[1-\n"), std::invalid_argument);
}

TEST(HostFile, TakesTheFleetsSpellingOnlyWhereItIsPlain) {
  std::vector<std::string> names{"N1", "n2.cluster", "n3", "n4.east", "10.0.0.1"};
  respell(names, {"n1", "n2", "n3.east", "n3.west", "n4.west", "10.0.0.2"});
  EXPECT_THAT(names, ElementsAre("n1", "n2", "n3", "n4.east", "10.0.0.1"));
}

}  // namespace
}  // namespace weft::client
