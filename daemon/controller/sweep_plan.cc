#include "daemon/controller/sweep_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench_core/sweep/spec.h"
#include "common/enum_name.h"

namespace weft::controller {
namespace {

constexpr double kMpiStartSeconds = 0.3;
constexpr double kNcclStartSeconds = 5;
constexpr double kLadderSeconds = 0.35;
constexpr double kSamplingSeconds = 0.01;
constexpr int kLeastSamples = 3;
constexpr double kUnmeasuredBandwidth = 1e9;
constexpr int kSampleGroups = 12;

// A ring goes at the pace of its slowest member, and a member uses all of its rails unless the
// group has one.
double likely_bandwidth(const Group& group) {
  const bool across = group.members.size() > 1;
  double slowest = 0;
  for (const auto& member : group.members) {
    double sum = 0;
    for (const v1::LastReading& reading : member.node->last.readings()) {
      if (reading.has_rail() == across &&
          (!group.rail || std::cmp_equal(reading.rail(), *group.rail))) {
        sum += reading.bus_bandwidth();
      }
    }
    if (sum > 0 && (slowest == 0 || sum < slowest)) slowest = sum;
  }
  return slowest > 0 ? slowest : kUnmeasuredBandwidth;
}

void require_within(std::uint64_t count, std::uint64_t limit, const char* what) {
  if (count <= limit) return;
  throw std::invalid_argument(
      fmt::format("this sweep has {} {}, above the limit of {}; take fewer nodes, rails or sizes",
                  count, what, limit));
}

}  // namespace

Pace::Pace(const PlannedGroup& planned, const v1::SweepSpec& spec) {
  const int ranks = planned.ranks();
  const auto rows = static_cast<double>(bench::measurement_count(spec, ranks));
  const std::vector<std::uint64_t> sizes = bench::sizes(spec);
  if (spec.ladder()) {
    fixed_ = kLadderSeconds / static_cast<double>(sizes.size());
  } else {
    const double operations = spec.checks() + spec.warmup() +
                              (spec.iterations() > 0 ? spec.iterations() : kLeastSamples) *
                                  static_cast<double>(std::max(spec.aggregated(), 1U)) *
                                  std::max(spec.graph_launches(), 1U);
    const double latency =
        planned.group.members.front().node->last.readings().empty()
            ? 0
            : planned.group.members.front().node->last.readings(0).latency_seconds();
    fixed_ = operations * latency + (spec.iterations() > 0 ? 0 : kSamplingSeconds);
    // An all-reduce's traffic, which is the most of any collective.
    per_byte_ = operations * 2 * (ranks - 1) / ranks / likely_bandwidth(planned.group);
  }
  for (const std::uint64_t bytes : sizes) total_ += row_seconds(bytes);
  total_ *= rows / static_cast<double>(sizes.size());
}

double Pace::row_seconds(std::uint64_t bytes) const {
  return fixed_ + per_byte_ * static_cast<double>(bytes);
}

v1::SweepPlan plan_of(const Schedule& schedule, const v1::SweepSpec& spec, bool with_sample) {
  v1::SweepPlan plan;
  plan.set_nodes(fold_names(schedule.nodes()));
  for (v1::SkippedNodes& entry : schedule.skipped()) plan.mutable_skipped()->Add(std::move(entry));
  plan.set_stages(schedule.stages());
  // Only a tournament has more stages than this, and its rounds are all of a size.
  constexpr size_t kCountedStages = 3;
  const size_t counted = std::min(schedule.stages(), kCountedStages);
  std::uint64_t groups = 0;
  std::uint64_t rows = 0;
  double seconds = 0;
  for (size_t index = 0; index < counted; ++index) {
    const std::vector<PlannedGroup> stage = schedule.stage(index);
    if (stage.empty()) continue;
    const PlannedGroup& largest = *std::ranges::max_element(stage, {}, &PlannedGroup::ranks);
    for (const PlannedGroup& planned : stage) {
      const bool mpi = planned.group.members.front().gpus.empty();
      require_within(planned.ranks(), mpi ? kMaxMpiRanks : kMaxRanks,
                     mpi ? "MPI ranks in one group" : "ranks in one group");
    }
    groups += stage.size();
    rows += stage.size() * bench::measurement_count(spec, largest.ranks());
    const auto& slowest = *std::ranges::min_element(
        stage, {}, [](const PlannedGroup& planned) { return likely_bandwidth(planned.group); });
    const bool nccl = !slowest.group.members.front().gpus.empty();
    seconds += (nccl ? kNcclStartSeconds : kMpiStartSeconds) + Pace(slowest, spec).total_seconds();
    const size_t shown = with_sample ? std::min(stage.size(), kSampleGroups / counted) : 0;
    for (size_t group = 0; group < shown; ++group) {
      *plan.add_first_groups() = stage[group].describe(0, index);
    }
  }
  if (counted == 0) return plan;
  plan.set_groups(groups * schedule.stages() / counted);
  plan.set_likely_seconds(seconds * plan.stages() / static_cast<double>(counted));
  require_within(plan.groups(), kMaxGroups, "groups");
  require_within(rows * schedule.stages() / counted, kMaxRows, "measurements");
  return plan;
}

std::vector<v1::Setting> settings_of(const std::vector<Node*>& nodes,
                                     const v1::SweepRequest& request) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> holders;
  for (const Node* node : nodes) {
    const v1::Inventory& inventory = node->inventory();
    const auto note = [&](const std::string& name, const std::string& value) {
      if (!value.empty()) holders[{name, value}].push_back(node->name);
    };
    note("backend", enum_name(inventory.backend()));
    note("hardware", inventory.hardware());
    note("Weft", node->hello.version());
    if (!inventory.gpus().empty()) note("GPU", inventory.gpus(0).model());
    for (const auto& [name, version] : inventory.versions()) note(name, version);
    for (const v1::Rail& rail : inventory.rails()) {
      note("NIC firmware", rail.firmware());
      if (rail.mtu() > 0) note("MTU", std::to_string(rail.mtu()));
    }
    for (const std::string& setting : inventory.settings()) {
      const size_t sign = setting.find('=');
      const std::string name = setting.substr(0, sign);
      if (!request.nccl_tuning().contains(name)) note(name, setting.substr(sign + 1));
    }
    for (const auto& [name, value] : request.nccl_tuning()) note(name, value);
  }
  std::vector<v1::Setting> settings;
  for (auto& [setting, names] : holders) {
    v1::Setting& entry = settings.emplace_back();
    entry.set_name(setting.first);
    entry.set_value(setting.second);
    entry.set_nodes(fold_hostlist(std::move(names)));
  }
  return settings;
}

}  // namespace weft::controller
