// Times plan() and observe() on model fleets of 100 to 10,000 nodes with 8 rails and 8 GPUs.
#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <ctime>

#include "tests/model/cluster.h"

namespace weft::diagnosis::model {
namespace {

void time_rounds(Cluster& cluster, const char* state, int rounds) {
  std::vector<double> seconds;
  for (int round = 0; round < rounds; ++round) {
    const Occasion occasion = cluster.occasion();
    const std::clock_t start = std::clock();
    const std::vector<Probe> probes = cluster.diagnoser.plan(occasion);
    const std::clock_t planned = std::clock();
    const std::vector<Reading> readings = cluster.fabric.run(probes);
    const std::clock_t ran = std::clock();
    cluster.diagnoser.observe(cluster.time += cluster.interval, readings);
    seconds.push_back(double(std::clock() - ran + planned - start) / CLOCKS_PER_SEC);
  }
  std::ranges::sort(seconds);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{:6} {:12} {:9} {:10.1f} {:9.1f} {:9} {:9}\n", cluster.fabric.design.nodes, state,
             cluster.diagnoser.findings().size(), 1e3 * seconds[seconds.size() / 2],
             1e3 * seconds.back(), cluster.diagnoser.save().ByteSizeLong() / 1024,
             usage.ru_maxrss / 1024);
  std::fflush(stdout);
}

void time_fleet(int nodes) {
  Cluster cluster({nodes, 32, 8, 8, 2, 0.01, 0.01, true}, 300);
  time_rounds(cluster, "healthy", 8);
  for (int node = 7; node < nodes; node += 100)
    cluster.fabric.defects.push_back({v1::PART_NIC, node, node / 100 % 8, 0.6});
  time_rounds(cluster, "1% bad NICs", 14);
  cluster.fabric.defects.push_back({v1::PART_FLEET, -1, -1, 0.3});
  time_rounds(cluster, "fleet slow", 6);
}

}  // namespace
}  // namespace weft::diagnosis::model

int main() {
  fmt::print(" nodes state         findings  median ms  worst ms  state KiB  peak MiB\n");
  for (const int nodes : {100, 1'000, 10'000}) weft::diagnosis::model::time_fleet(nodes);
}
