#pragma once

// Made-up results, for fleets that are too large to run. Nothing here is a measurement.

#include <fmt/core.h>

#include <random>

#include "client/results/digest.h"
#include "common/topology/hostlist.h"

namespace weft::client {

inline Group modelled_group(std::vector<std::string> nodes, double bandwidth,
                            double latency = 20e-6) {
  Group group;
  group.ranks = static_cast<int>(nodes.size());
  group.nodes = std::move(nodes);
  group.peers = "pairs";
  for (std::uint64_t bytes = 8; bytes <= (1U << 30); bytes *= 8) {
    v1::Measurement& row = group.rows.emplace_back();
    row.set_size_bytes(bytes);
    row.set_reduction(v1::REDUCTION_SUM);
    row.set_time_seconds(latency + static_cast<double>(bytes) / bandwidth);
    row.set_bus_bandwidth(static_cast<double>(bytes) / row.time_seconds());
  }
  return group;
}

// The second node runs at half speed on rail 0.
struct ModelledRun {
  ModelledRun(int count, v1::Pattern pattern, const std::string& prefix = "gpu-") {
    for (int node = 0; node < count; ++node) names.push_back(fmt::format("{}{:04}", prefix, node));
    const bool all_pairs = pattern == v1::PATTERN_ALL_PAIRS;
    std::mt19937 random(1);
    std::normal_distribution<double> noise(1, 0.01);
    for (int one = 0; one < count; one += all_pairs ? 1 : 2) {
      for (int other = one + 1; other < (all_pairs ? count : one + 2); ++other) {
        for (int rail = 0; rail < (all_pairs ? 1 : 8); ++rail) {
          const bool slow = rail == 0 && (one == 1 || other == 1);
          Group group =
              modelled_group({names[one], names[other]}, (slow ? 24e9 : 48e9) * noise(random));
          group.rail = rail;
          digest.add(group);
        }
      }
    }
    run.set_id(1);
    run.set_state(v1::RUN_STATE_DONE);
    run.set_groups_ok(digest.entries.size());
    run.mutable_request()->set_pattern(pattern);
    run.mutable_plan()->set_groups(digest.entries.size());
    run.mutable_plan()->set_nodes(fold_hostlist(names));
  }

  std::vector<std::string> names;
  Digest digest;
  v1::Run run;
};

// A fleet that is mostly busy, with a slow NIC in every hundred nodes.
inline v1::StatusReply modelled_status(const std::vector<std::string>& names) {
  v1::StatusReply status;
  status.set_time(1e9);
  std::mt19937 random(1);
  for (const std::string& name : names) {
    const bool slow = status.nodes_size() % 100 == 1;
    v1::NodeStatus& node = *status.add_nodes();
    node.set_name(name);
    node.set_state(slow ? v1::NODE_STATE_FAULTY : v1::NODE_STATE_HEALTHY);
    node.set_busy(!slow && random() % 10 > 0);
    if (node.busy()) node.add_notes(fmt::format("hold job-{}", random() % 500));
    node.set_measured_at(status.time() - static_cast<double>(random() % 20'000));
    for (int rail = 0; rail < 8; ++rail) {
      v1::LastReading& reading = *node.add_readings();
      reading.set_rail(rail);
      reading.set_ratio(slow && rail == 3 ? 0.52 : 1);
      reading.set_bus_bandwidth(48e9 * reading.ratio());
    }
    if (!slow) continue;
    v1::FindingRecord& record = *status.add_findings();
    record.mutable_finding()->set_id(status.findings_size());
    record.mutable_finding()->set_since(status.time() - 3600);
    record.mutable_finding()->set_summary("NIC mlx5_3 on " + name +
                                          " carries 52% of what it should");
    record.add_causes()->set_text("its link came up at 200 Gb/s");
    record.mutable_causes(0)->set_next_step("Reseat the cable.");
  }
  return status;
}

}  // namespace weft::client
