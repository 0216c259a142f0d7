#include "client/results/run_record.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "bench_core/formats/writer.h"
#include "client/screen.h"
#include "common/enum_name.h"
#include "common/outcome.h"
#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

// The value on all of the run's nodes, or nothing.
std::string common_value(const v1::Run& run, const std::string& name) {
  std::string value;
  for (const v1::Setting& setting : run.settings()) {
    if (setting.name() == name && !std::exchange(value, setting.value()).empty()) return "";
  }
  return value;
}

}  // namespace

void RunRecord::take(const v1::RunEvent& event) {
  if (event.has_run()) run_ = event.run();
  for (const v1::RunGroup& begun : event.begun()) {
    Group& group = open_[begun.id()];
    group.nodes = expand_hostlist(begun.nodes());
    if (begun.has_rail()) group.rail = begun.rail();
    group.is_ladder = run_.request().spec().ladder();
    group.label = begun.label();
    group.peers = begun.peers();
  }
  for (const v1::RunEvent::Row& row : event.rows()) {
    const auto group = open_.find(row.group());
    if (group == open_.end()) continue;
    v1::Measurement& measurement = group->second.rows.emplace_back(row.measurement());
    if (group->second.rail) measurement.set_rail(*group->second.rail);
    group->second.ranks = static_cast<int>(measurement.ranks());
    if (on_row_) on_row_(group->second, measurement);
  }
  for (const v1::RunGroup& ended : event.ended()) end_group(ended);
}

void RunRecord::end_group(const v1::RunGroup& ended) {
  auto entry = open_.extract(ended.id());
  if (!entry) return;
  Group& group = entry.mapped();
  const auto wrong = std::ranges::find_if(group.rows, [](auto& row) { return row.wrong() > 0; });
  if (wrong != group.rows.end()) {
    group.ending = Group::kFailed;
    group.problem = "failed: " + bench::describe_wrong(*wrong);
  } else if (ended.outcome() != v1::OUTCOME_OK) {
    const bool is_void = was_stopped(ended.outcome());
    group.ending = is_void ? Group::kVoid : Group::kFailed;
    group.problem =
        fmt::format("{} ({}){}{}", is_void ? "stopped" : "failed", enum_name(ended.outcome()),
                    ended.detail().empty() ? "" : ": ", ended.detail());
  }
  for (const auto& counter : ended.counters()) {
    group.counters.push_back(fmt::format("{}: {} of {} rose by {}", counter.node(),
                                         counter.rise().counter(), counter.rise().device(),
                                         counter.rise().rise()));
  }
  on_group_(std::move(group));
}

void RunRecord::finish() {
  for (auto& [id, group] : std::exchange(open_, {})) {
    group.ending = Group::kVoid;
    group.problem = run_.state() == v1::RUN_STATE_RUNNING ? "still running" : "cut short";
    on_group_(std::move(group));
  }
}

std::vector<std::string> RunRecord::table_header(const Group& group) const {
  const int gpus = std::max(1, group.ranks / static_cast<int>(group.nodes.size()));
  const bool on_mpi = !group.rows.empty() && group.rows.front().backend() == v1::BACKEND_MPI;
  std::vector<std::string> lines{fmt::format("weft {} on {}", version(),
                                             on_mpi ? "MPI" : "NCCL " + common_value(run_, "NCCL")),
                                 bench::describe_parameters(run_.request().spec(), gpus)};
  if (group.rail) lines.push_back(fmt::format("Rail {}", *group.rail));
  lines.insert(lines.end(), {"", "Using devices"});
  const std::string model = on_mpi ? "CPU" : common_value(run_, "GPU");
  // Agents do not report their workers' ids or the GPUs' addresses, but parsers want the fields.
  for (int rank = 0; rank < group.ranks; ++rank) {
    const size_t process = std::min<size_t>(rank / gpus, group.nodes.size() - 1);
    lines.push_back(fmt::format(" Rank {:2} Group  0 Pid      0 on {:>10} device {:2} [0x00] {}",
                                rank, group.nodes[process],
                                on_mpi ? 0 : group.rail.value_or(rank % gpus), model));
  }
  return lines;
}

bool is_whole(const v1::Run& run) {
  // Without names, a sweep means the nodes that are free.
  const bool has_its_nodes =
      run.request().nodes().empty() ||
      std::ranges::all_of(run.plan().skipped(), &v1::SkippedNodes::inapplicable);
  return run.state() == v1::RUN_STATE_DONE && has_its_nodes && run.groups_ok() > 0 &&
         run.groups_ok() >= run.plan().groups();
}

std::string pattern_name(v1::Pattern pattern) {
  return absl::StrReplaceAll(enum_name(pattern), {{"_", "-"}});
}

std::string describe_request(const v1::SweepRequest& request) {
  std::vector<std::string> names;
  for (const int collective : request.spec().collectives()) {
    names.push_back(enum_name(static_cast<v1::Collective>(collective)));
  }
  if (names.empty()) names.push_back(enum_name(v1::Collective()));
  return fmt::format(
      "{}, pattern {}",
      names.size() > 3 ? counted(names.size(), "collective") : absl::StrJoin(names, "+"),
      pattern_name(request.pattern()));
}

Settings settings_of(const v1::Run& run) {
  const v1::SweepSpec& spec = run.request().spec();
  // Under nccl-tests' names, so that a run can be compared with its output.
  Settings settings{
      {"pattern", pattern_name(run.request().pattern())},
      {"iters", spec.iterations() > 0 ? std::to_string(spec.iterations()) : "adaptive"},
      {"warmup iters", spec.has_warmup() ? std::to_string(spec.warmup()) : "as needed"},
      {"validation", std::to_string(spec.checks())},
      {"agg iters", std::to_string(std::max(spec.aggregated(), 1U))},
      {"graph", std::to_string(spec.graph_launches())}};
  if (spec.buffers() != v1::BUFFERS_PLAIN) settings["buffers"] = enum_name(spec.buffers());
  if (spec.blocking() != v1::BLOCKING_NONE) settings["blocking"] = enum_name(spec.blocking());
  if (spec.average() != v1::AVERAGE_MEAN) settings["average"] = enum_name(spec.average());
  if (spec.misalignment() > 0) settings["unalign"] = std::to_string(spec.misalignment());
  if (spec.cold()) settings["cold"] = "yes";
  if (run.request().forced()) settings["forced"] = "yes";
  for (const v1::Setting& setting : run.settings()) {
    std::string& value = settings[setting.name()];
    value += (value.empty() ? "" : "; ") + setting.value();
    if (setting.nodes() != run.plan().nodes()) value += " on " + brief_hostlist(setting.nodes());
  }
  return settings;
}

}  // namespace weft::client
