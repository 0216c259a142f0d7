#include <fmt/core.h>

#include <iostream>

#include "bench_core/formats/writer.h"
#include "client/commands.h"
#include "common/enum_name.h"
#include "common/text.h"
#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

void tell(const std::string& text) { fmt::print(stderr, "{}\n", printable(text)); }

void tell_skipped(const v1::Run& run) {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const v1::SkippedNode& node : run.skipped()) by_reason[node.reason()].push_back(node.node());
  for (const auto& [reason, names] : by_reason) {
    tell(fmt::format("skipped {}: {}", fold_hostlist(names), reason));
  }
}

ExitCode conclude(const v1::Run& run) {
  for (const v1::GroupFailure& failure : run.failures()) {
    tell(fmt::format("FAILED on {} ({}): {}", failure.nodes(), enum_name(failure.outcome()),
                     failure.detail()));
  }
  if (!run.failures().empty()) return kExitFaulty;
  if (run.state() != v1::RUN_STATE_DONE) throw std::runtime_error("the sweep was cut short");
  if (run.nodes().empty()) throw std::runtime_error("nothing could be measured");
  return kExitHealthy;
}

}  // namespace

ExitCode run_sweep(const Context& context, const v1::SweepRequest& request,
                   const bench::TableOptions& table) {
  const auto writer = bench::make_writer(
      context.json ? bench::Format::kJson : bench::Format::kTable, std::cout, table);
  v1::Run run;
  bool measured = false;
  context.connect().sweep(request, [&](const v1::RunEvent& event) {
    for (const v1::Measurement& row : event.measurements()) {
      writer->measurement(row);
      measured = true;
      if (row.wrong() > 0) tell(bench::describe_wrong(row));
    }
    if (!event.has_run()) return;
    run = event.run();
    if (run.state() == v1::RUN_STATE_QUEUED) {
      tell("waiting for a round or another sweep to leave these nodes");
    } else if (run.state() == v1::RUN_STATE_RUNNING) {
      tell_skipped(run);
      writer->header({"Nodes: " + printable(run.nodes())});
    }
  });
  if (measured) writer->footer();
  return conclude(run);
}

}  // namespace weft::client
