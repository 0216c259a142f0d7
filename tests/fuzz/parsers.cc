#include "tests/fuzz/parsers.h"

#include <set>
#include <sstream>

#include "bench_core/flags/values.h"
#include "bench_core/readers/reader.h"
#include "client/host_file.h"
#include "common/channel/address.h"
#include "common/text.h"
#include "common/topology/hostlist.h"
#include "common/topology/topology.h"
#include "daemon/node/files.h"
#include "daemon/node/nccl_log.h"
#include "daemon/node/rails.h"

namespace weft::fuzz {
namespace {

template <typename Refusal, typename Parse>
bool passes(Parse parse) {
  try {
    parse();
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

void insist(bool holds) {
  if (!holds) throw std::logic_error("a parser broke its promise");
}

// Host lists and host files.
bool accepts_hosts(const std::string& input) {
  std::vector<std::string> names;
  const bool is_list = passes<std::invalid_argument>([&] { names = expand_hostlist(input); });
  if (is_list && !names.empty() && names.size() < 1000) {
    const auto again = expand_hostlist(fold_hostlist(names));
    insist(std::set(names.begin(), names.end()) == std::set(again.begin(), again.end()));
  }
  std::istringstream file(input);
  return passes<std::invalid_argument>([&] { client::read_host_file(file); }) || is_list;
}

// The values of options.
bool accepts_values(const std::string& input) {
  insist(printable(printable(input)) == printable(input));
  const std::vector<bool> readings{
      parse_duration(input).has_value(),
      passes<std::invalid_argument>([&] { Address::parse(input, 1); }),
      passes<std::invalid_argument>([&] { node::parse_rail_overrides({input}); }),
      passes<std::invalid_argument>([&] { bench::parse_size(input); }),
      passes<std::invalid_argument>([&] { bench::parse_integer(input, -1, 1 << 30); }),
      passes<std::invalid_argument>([&] { bench::parse_datatypes({input}); })};
  return readings != std::vector<bool>(readings.size());
}

// nccl.conf and slurm.conf.
bool accepts_settings(const std::string& input) {
  const auto settings = node::parse_settings(input);
  for (const auto& [name, value] : settings) {
    insist(!name.empty() && name.find('=') == std::string::npos &&
           (name + value).find_first_of("\r\n") == std::string::npos);
  }
  return !settings.empty();
}

bool accepts_topology(const std::string& input) {
  return passes<std::runtime_error>([&] { parse_topology(input); });
}

bool accepts_nccl_log(const std::string& input) {
  v1::ProbeFacts facts;
  node::read_nccl_log(input, facts);
  // The controller would drop the agent over text that is not UTF-8.
  insist(v1::ProbeFacts().ParseFromString(facts.SerializeAsString()));
  return !facts.network().empty();
}

bool accepts_results(const std::string& input) {
  std::istringstream file(input);
  return passes<std::invalid_argument>(
      [&] { bench::read_results(file, [](const bench::Block& /*block*/) {}); });
}

constexpr const char* kTable = R"(# Collective test starting: all_reduce_perf
# nThread 1 nGpus 1 minBytes 8 maxBytes 8 step: 2(factor) warmup iters: 1 iters: 20
#  Rank  0 Group  0 Pid 7 on a device  0 [0000:1b:00] GPU
#  Rank  1 Group  0 Pid 8 on b device  0 [0000:1b:00] GPU
#                      out-of-place           in-place
# size count type redop root time algbw busbw #wrong time algbw busbw #wrong
[1,0]<stdout>: 8 2 float sum -1 20.1 0.01 0.01 0 19.5 0.01 0.01 N/A
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 0.01
)";

constexpr const char* kTheirJson =
    R"({"version":3,"nccl_version":22809,"args":["./all_reduce_perf"],
"config":{"ngpus":1,"devices":[{"rank":0,"hostname":"a"},{"rank":1,"hostname":"b"}]},
"results":[{"size":8,"count":2,"type":"float","redop":"sum","root":"  -1",
"out_of_place":{"time":20,"alg_bw":1,"bus_bw":1,"nwrong":0}}],"errors":[""]})";

constexpr const char* kOurJson =
    R"({"test_name":"all_reduce","test_category":"network","num_processes":2,"process_rank":0,)"
    R"("timestamp":"2027-01-02T12:00:00Z","test_config":{"size_bytes":8,"datatype":"float32",)"
    R"("op":"sum","placement":"out","backend":"mpi","nodes":["a","b"]},"metrics":{)"
    R"("time_seconds":1,"algorithm_bandwidth_bytes_per_second":8,)"
    R"("bus_bandwidth_bytes_per_second":8,"samples":5,"wrong":0}})";

}  // namespace

std::span<const Parser> parsers() {
  static const std::vector<Parser> kParsers{
      {"hosts", accepts_hosts, {"r[1-2]n[01-04,07],x", "a slots=8 # b\r\nc:4\n"}},
      {"values", accepts_values, {"1.5G", "half,int8", "1h 30m", "[::1]:80", "3=mlx5_0+mlx5_1"}},
      {"settings", accepts_settings, {"# a\r\nNCCL_IB_SL = 1\nSlurmdSpoolDir=\"/a/%n\" # b\n"}},
      {"topology",
       accepts_topology,
       {"SwitchName=a Nodes=n[0-3]\nSwitchName=b Switches=a LinkSpeed=9\n",
        "BlockName=a Nodes=n[0-3]\nBlockSizes=4\n",
        "- topology: t\n  cluster_default: true\n  tree:\n    switches:\n"
        "      - {switch: a, nodes: 'n[0-1]'}\n      - {switch: b, children: a}\n"}},
      {"nccl-log",
       accepts_nccl_log,
       {"h:1:1 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB [RO]; OOB ib0:10.0.0.1<0>\n"
        "h:1:1 [0] NCCL INFO NET/IB : Made virtual device [1] name=mlx5_0+mlx5_1 speed=1\n"
        "h:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/IB/0(2)/GDRDMA\n"
        "h:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM\n"
        "h:1:1 [0] net.cc:1 NCCL WARN NET/IB: Got completion\n"}},
      {"results", accepts_results, {kTable, kTheirJson, kOurJson}}};
  return kParsers;
}

}  // namespace weft::fuzz
