#include "client/acceptance.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "bench_core/sweep/spec.h"
#include "client/commands.h"
#include "client/live_run.h"
#include "client/results/standouts.h"
#include "client/results/summary.h"
#include "common/enum_name.h"
#include "common/text.h"

namespace weft::client {
namespace {

// A job's all-reduce may use all that a probe does and more, so it has no reason to be this slow.
constexpr double kLeastShareOfProbe = 0.5;
constexpr double kBurnInOperationSeconds = 0.02;
constexpr std::uint64_t kMostBurnInBytes = 1 << 30;
constexpr double kMostBurnInCycles = 20;

using Step = Acceptance::Step;

// A failure outweighs a doubt, and a doubt what could not be tried.
ExitCode worse(ExitCode a, ExitCode b) {
  constexpr std::array kWeights{0, 2, 3, 1};
  return kWeights.at(a) < kWeights.at(b) ? b : a;
}

void conclude(Step& step, ExitCode code) {
  if (!step.problems.empty()) code = worse(code, kExitSuspect);
  if (!step.untested.empty()) code = worse(code, kExitUnknown);
  constexpr std::array kWords{"passed", "suspect", "failed", "untested"};
  step.verdict = {code, kWords.at(code)};
}

Step inapplicable(const std::string& name, const std::string& why) {
  return {.name = name, .verdict = {kExitHealthy, "inapplicable"}, .figures = {why}};
}

// The slowest that a probe has read across nodes, or within one; 0 if none has.
double slowest_probe(const v1::StatusReply& status, bool across) {
  std::vector<double> readings;
  for (const v1::NodeStatus& node : status.nodes()) {
    for (const v1::LastReading& reading : node.readings()) {
      if (reading.has_rail() == across && reading.bus_bandwidth() > 0)
        readings.push_back(reading.bus_bandwidth());
    }
  }
  return readings.empty() ? 0 : quantile(readings, 0);
}

Step probes_step(const v1::StatusReply& status) {
  Step step{.name = "probes of every path"};
  for (const v1::FindingRecord& record : status.findings())
    step.problems.push_back(record.finding().summary());
  std::map<std::string, std::vector<std::string>> missed;
  std::vector<std::string> suspects;
  for (const v1::NodeStatus& node : status.nodes()) {
    if (node.state() == v1::NODE_STATE_SUSPECT) suspects.push_back(node.name());
    if (node.busy()) {
      missed["busy"].push_back(node.name());
    } else if (node.state() == v1::NODE_STATE_OFFLINE || node.state() == v1::NODE_STATE_UNKNOWN) {
      missed[enum_name(node.state())].push_back(node.name());
    }
    for (const std::string& note : node.notes()) {
      if (note.find(" left alone: ") != std::string::npos) missed[note].push_back(node.name());
    }
  }
  if (!suspects.empty()) step.problems.push_back(brief_hostlist(suspects) + ": suspect");
  for (const auto& [reason, names] : missed)
    step.untested.push_back(brief_hostlist(names) + ": " + reason);
  step.untested.insert(step.untested.end(), status.trouble().begin(), status.trouble().end());
  if (const double slowest = slowest_probe(status, true); slowest > 0) {
    step.figures.push_back("the slowest rail reads " + format_bandwidth(slowest));
  }
  conclude(step, verdict_of(status).code);
  return step;
}

v1::SweepSpec burn_in_spec(double bandwidth, Duration length) {
  if (bandwidth == 0) bandwidth = 1e9;
  const auto bytes = std::bit_floor(std::clamp<std::uint64_t>(
      std::llround(bandwidth * kBurnInOperationSeconds), 1 << 17, kMostBurnInBytes));
  const double operations = std::max(2.0, length.count() * bandwidth / static_cast<double>(bytes));
  // Each cycle verifies its data afresh, and gives a reading.
  const double cycles = std::clamp(std::round(length.count()), 1.0, kMostBurnInCycles);
  v1::SweepSpec spec;
  spec.set_min_bytes(bytes);
  spec.set_max_bytes(bytes);
  spec.set_checks(1);
  spec.set_cycles(static_cast<std::uint32_t>(cycles));
  spec.set_iterations(static_cast<std::uint32_t>(std::clamp(operations / cycles, 1.0, 1e6)));
  return spec;
}

class Examiner {
 public:
  Examiner(ControllerClient& controller, std::string nodes)
      : controller_(controller), nodes_(std::move(nodes)) {}

  // `floor` is the least bus bandwidth that passes.
  Step sweep(const std::string& name, v1::Pattern pattern, const v1::SweepSpec& spec,
             double floor = 0) {
    v1::SweepRequest request;
    request.set_nodes(nodes_);
    request.set_pattern(pattern);
    request.set_note("check --full: " + name);
    *request.mutable_spec() = spec;
    Step step{.name = name};
    const v1::SweepPlan plan = controller_.plan(request);
    if (plan.groups() > 0) {
      tell("testing " + name);
      return judge(std::move(step), request, floor);
    }
    if (!plan.skipped().empty() &&
        std::ranges::all_of(plan.skipped(), &v1::SkippedNodes::inapplicable)) {
      return inapplicable(name, "no node has two GPUs");
    }
    note_skipped(step, plan);
    conclude(step, kExitUnknown);
    return step;
  }

  Step uplinks() {
    const std::string name = "uplinks under full load";
    const v1::TopologyReply topology = controller_.topology();
    if (std::ranges::count(topology.switches(), false, &v1::TopologyReply::Switch::is_block) == 1) {
      return inapplicable(name, "the fabric has one switch");
    }
    return sweep(name, v1::PATTERN_LEAVES, bench::probe_spec());
  }

 private:
  static void note_skipped(Step& step, const v1::SweepPlan& plan) {
    for (const v1::SkippedNodes& skipped : plan.skipped()) {
      if (!skipped.inapplicable())
        step.untested.push_back(brief_hostlist(skipped.nodes()) + ": " + skipped.reason());
    }
  }

  Step judge(Step step, const v1::SweepRequest& request, double floor) {
    LiveRun live;
    controller_.sweep(request, [&](const v1::RunEvent& event) { live.take(event); });
    live.finish();
    const v1::Run& run = live.record().run();
    const Summary summary = summarize_run(live.digest(), run);
    step.run = run.id();
    step.problems = summary.standouts;
    note_skipped(step, run.plan());
    // The summary lists the groups that stopped, and then the skipped nodes.
    step.untested.insert(step.untested.end(), summary.left_out.begin(),
                         summary.left_out.end() - run.plan().skipped_size());
    if (run.state() != v1::RUN_STATE_DONE)
      step.untested.push_back("the run was " + enum_name(run.state()));
    if (request.pattern() == v1::PATTERN_LEAVES && run.plan().stages() < 2) {
      step.untested.emplace_back("these nodes are on one switch; add the free nodes of another");
    }
    for (const Summary::Figure& figure : summary.figures) {
      step.figures.push_back(figure.name + ": " + format_bandwidth(figure.bandwidth));
      if (figure.least_bandwidth >= floor) continue;
      step.problems.push_back(
          fmt::format("{} is under half of what probes read; look at the site's settings",
                      format_bandwidth(figure.least_bandwidth)));
    }
    conclude(step, summary.verdict.code);
    return step;
  }

  ControllerClient& controller_;
  std::string nodes_;
};

}  // namespace

ExitCode run_full_check(const Context& context, const std::string& nodes, Duration burn_in) {
  ControllerClient controller = context.connect();
  const v1::StatusReply before = check_now(controller, nodes);
  if (before.nodes().empty()) throw std::invalid_argument("no agent has connected yet");
  const double within = slowest_probe(before, false);
  const double across = slowest_probe(before, true);
  v1::SweepSpec alltoall = bench::probe_spec();
  alltoall.add_collectives(v1::COLLECTIVE_ALLTOALL);
  // Smaller sizes leave most ranks of a large group without a share.
  alltoall.set_min_bytes(16 << 10);
  const Duration share = within > 0 ? burn_in / 2 : burn_in;

  Examiner examiner(controller, nodes);
  Acceptance result;
  result.steps = {
      probes_step(before),
      examiner.sweep("all-reduce in each node", v1::PATTERN_NODE, bench::probe_spec(),
                     kLeastShareOfProbe * within),
      examiner.sweep("all-reduce across nodes", v1::PATTERN_ALL, bench::probe_spec(),
                     kLeastShareOfProbe * (within > 0 ? std::min(within, across) : across)),
      examiner.sweep("all-to-all across rails", v1::PATTERN_ALL, alltoall),
      examiner.uplinks(),
      examiner.sweep("burn-in of each node's GPUs", v1::PATTERN_NODE, burn_in_spec(within, share)),
      examiner.sweep("burn-in of every NIC", v1::PATTERN_PAIRS, burn_in_spec(across, share))};
  // What the load has broken, or has left in the counters, shows only now.
  result.status = check_now(controller, nodes);
  result.steps.push_back(probes_step(result.status));
  result.steps.back().name = "probes after the burn-in";

  ExitCode code = kExitHealthy;
  for (const Step& step : result.steps) code = worse(code, step.verdict.code);
  constexpr std::array kWords{"healthy", "suspect", "faulty", "unknown"};
  result.verdict = {code, kWords.at(code)};
  context.view()->acceptance(result);
  return code;
}

}  // namespace weft::client
