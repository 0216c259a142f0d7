#include "common/topology/topology.h"

#include <gmock/gmock.h>

#include <random>

#include "common/topology/hostlist.h"

namespace weft {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Hostlist, ExpandsSlurmSyntax) {
  EXPECT_THAT(expand_hostlist("a[08-10,3],b c[1-2]d[0-1].x"),
              ElementsAre("a08", "a09", "a10", "a3", "b", "c1d0.x", "c1d1.x", "c2d0.x", "c2d1.x"));
  EXPECT_THAT(expand_hostlist(" , "), ElementsAre());
}

TEST(Hostlist, RefusesBadSyntaxAndAbsurdSizes) {
  for (const char* list : {"n[", "n]", "n[]", "n[3-1]", "n[a]", "n[1-]", "n[[1]]", "n[1,,2]",
                           "n[0-99999999999]", "a[1-9999]b[1-9999]", "n[1-99999999999999999999]"})
    EXPECT_THROW(expand_hostlist(list), std::invalid_argument) << list;
}

TEST(Hostlist, CountsTheBytesOfNamesAcrossLists) {
  const std::string stem(200, 'x');
  EXPECT_THROW(expand_hostlist(stem + "[1-500][1-500]"), std::invalid_argument);
  HostlistRoom room{.bytes = 10};
  EXPECT_THAT(expand_hostlist("ab[1-2]", room), ElementsAre("ab1", "ab2"));
  EXPECT_THROW(expand_hostlist("cd[1-2]", room), std::invalid_argument);
}

TEST(Hostlist, FoldsInNaturalOrder) {
  EXPECT_EQ(fold_hostlist({"n10", "n9", "login", "n2", "n9", "m01", "m02", "x7"}),
            "login,m[01-02],n[2,9-10],x7");
}

TEST(Hostlist, FoldingLosesNothing) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<std::string> names(random() % 40);
    for (std::string& name : names)
      for (auto length = 1 + random() % 4; length > 0; --length) name += "n0019-"[random() % 6];
    const std::vector<std::string> again = expand_hostlist(fold_hostlist(names));
    std::ranges::sort(names, natural_less);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    ASSERT_EQ(again, names);
  }
}

TEST(Topology, ReadsATreeAsPeopleTypeIt) {
  const Topology topology = parse_topology(
      "\xEF\xBB\xBF# a=b\r\n\r\n  switchname = top\tSWITCHES=s[1-2] LinkSpeed=9\r\n"
      "SwitchName=s1 Nodes=n1, \\\r\n  n2  # two\r\nSwitchName=s2 Nodes=\"n[3-4]\"");
  ASSERT_EQ(topology.switches.size(), 3U);
  EXPECT_THAT(topology.switches[0].switches, ElementsAre("s1", "s2"));
  EXPECT_THAT(topology.switches[1].nodes, ElementsAre("n1", "n2"));
  EXPECT_THAT(topology.switches[2].nodes, ElementsAre("n3", "n4"));
  EXPECT_FALSE(topology.switches[2].is_block);
}

TEST(Topology, ReadsBlocksAndTheDefaultOfAYamlFile) {
  for (const char* text : {"BlockName=b Nodes=n[1-2]\nBlockSizes=2,4\n",
                           "- topology: none\n  flat: true\n- topology: racks\n"
                           "  cluster_default: true\n  block:\n    blocks:\n"
                           "      - block: b\n        nodes: n[1-2]\n"}) {
    const Topology topology = parse_topology(text);
    ASSERT_EQ(topology.switches.size(), 1U);
    EXPECT_TRUE(topology.switches[0].is_block);
    EXPECT_THAT(topology.switches[0].nodes, ElementsAre("n1", "n2"));
  }
}

TEST(Topology, NamesTheLineOfEachError) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"SwitchName=a Switches=b\nSwitchName=b Switches=a",
       "f:2: switches form a cycle: a -> b -> a"},
      {"\nSwitchName=a Switches=z", "f:2: unknown switch 'z'"},
      {"SwitchName=a Nodes=n[0-99999999999]", "f:1: host list"},
      {"SwitchName=a Nodes=n\nSwitchName=a Nodes=m", "f:2: 'a' is already defined on line 1"},
      {"SwitchName=a Node=n", "f:1: unknown setting 'Node'"},
      {"Nodes=n", "f:1: a line needs"},
      {"- tree:\n    switches:\n      - switch: a\n        children: z", "f:3: unknown switch"},
      {"- tree: 3", "f:1: expected a list"}};
  for (const auto& bad : cases)
    EXPECT_THAT([&] { parse_topology(bad.first, "f"); },
                ThrowsMessage<std::runtime_error>(HasSubstr(bad.second)));
  EXPECT_THROW(read_topology("/"), std::runtime_error);
}

}  // namespace
}  // namespace weft
