// The commands that make, show and compare measurements.

#include <absl/strings/numbers.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "client/commands.h"
#include "client/live_run.h"
#include "client/results/html.h"
#include "client/results/presenter.h"
#include "common/text.h"

namespace weft::client {
namespace {

// With more groups than this, their tables would bury the summary.
constexpr std::uint64_t kMostTables = 4;
constexpr std::uint32_t kMostReportedFindings = 20;

using EventSink = std::function<void(const v1::RunEvent&)>;

bench::Format format_of(const Context& context, const RowOptions& rows) {
  if (context.json && rows.csv) throw std::invalid_argument("choose --json or --csv, not both");
  if (context.json) return bench::Format::kJson;
  return rows.csv ? bench::Format::kCsv : bench::Format::kTable;
}

std::optional<v1::RunRequest> run_named(const std::string& source) {
  std::uint64_t id = 0;
  if (source != "last" && (!absl::SimpleAtoi(source, &id) || id == 0)) return std::nullopt;
  v1::RunRequest request;
  request.set_id(id);
  return request;
}

void save_report(const std::string& path, const std::string& html) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << html).flush()) {
    throw std::runtime_error(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  }
  tell("wrote " + path);
}

std::vector<v1::FindingRecord> findings_during(ControllerClient& controller, const v1::Run& run) {
  v1::HistoryRequest request;
  request.set_nodes(run.plan().nodes());
  request.set_since(run.submitted());
  request.set_until(run.ended());
  request.set_limit(kMostReportedFindings);
  std::vector<v1::FindingRecord> findings;
  const v1::HistoryReply listed = controller.history(request);
  for (const v1::FindingRecord& record : listed.findings()) {
    request.set_finding(record.finding().id());
    const v1::HistoryReply whole = controller.history(request);
    findings.insert(findings.end(), whole.findings().begin(), whole.findings().end());
  }
  return findings;
}

ExitCode present_run(const Context& context, const RowOptions& rows, bool is_live,
                     const std::function<void(ControllerClient&, const EventSink&)>& call) {
  const bench::Format format = format_of(context, rows);
  Presenter presenter(format, rows.table);
  std::optional<LiveRun> live;
  const auto groups = [&] { return live->record().run().plan().groups(); };
  const auto streams = [&] {
    return format != bench::Format::kTable || (is_live && groups() == 1);
  };
  live.emplace(
      [&](Group group) {
        if (streams()) return presenter.end_live(group);
        if (!rows.all_tables && groups() > kMostTables) return;
        group.header = live->record().table_header(group);
        presenter.add(std::move(group));
      },
      [&](const Group& group, const v1::Measurement& row) {
        if (!streams()) return;
        const bool opens_table = format == bench::Format::kTable && group.rows.size() == 1;
        presenter.add_live(
            group, row,
            opens_table ? live->record().table_header(group) : std::vector<std::string>());
      });
  if (!is_live) live->keep_quiet();
  ControllerClient controller = context.connect();
  call(controller, [&](const v1::RunEvent& event) { live->take(event); });
  live->finish();

  const v1::Run& run = live->record().run();
  Digest& digest = live->digest();
  const Summary summary = summarize_run(digest, run);
  presenter.finish(digest, summary);
  std::fflush(stdout);
  if (!streams() && !rows.all_tables && groups() > kMostTables) {
    tell(
        fmt::format("'weft show {} --tables' prints every row; so do --json and --csv.", run.id()));
  }
  if (!rows.html.empty()) {
    digest.settings = settings_of(run);
    digest.settings["submitted"] = format_time(run.submitted());
    if (!run.request().note().empty()) digest.settings["note"] = run.request().note();
    save_report(rows.html, html_report(digest, summary, findings_during(controller, run)));
  }
  return summary.verdict.code;
}

ExitCode present_file(const Context& context, const std::string& path, const RowOptions& rows) {
  if (std::error_code absent; std::filesystem::equivalent(path, rows.html, absent)) {
    throw std::invalid_argument("--html would overwrite " + path + "; name another file");
  }
  Presenter presenter(format_of(context, rows), rows.table);
  Digest digest(Digest::kMostFileEntries);
  read_file(path, [&](Group group) {
    digest.add(group);
    presenter.add(std::move(group));
  });
  const Summary summary = summarize_file(digest, path);
  presenter.finish(digest, summary);
  if (!rows.html.empty()) save_report(rows.html, html_report(digest, summary, {}));
  return summary.verdict.code;
}

Sample sample_of(const Context& context, const std::string& source) {
  Sample sample;
  const auto add = [&](const Group& group) { sample.add(group); };
  const auto request = run_named(source);
  if (!request) {
    sample.name = source == "-" ? "standard input" : source;
    read_file(source, add);
    return sample;
  }
  RunRecord record(add);
  context.connect().show(*request, [&](const v1::RunEvent& event) { record.take(event); });
  record.finish();
  const v1::Run& run = record.run();
  sample.name = fmt::format("run {}", run.id());
  sample.settings = settings_of(run);
  sample.settings["nodes"] = run.plan().nodes();
  sample.is_whole &= is_whole(run);
  return sample;
}

}  // namespace

ExitCode run_sweep(const Context& context, const v1::SweepRequest& request,
                   const RowOptions& rows) {
  if (!request.detached()) {
    return present_run(context, rows, true,
                       [&](ControllerClient& controller, const EventSink& sink) {
                         controller.sweep(request, sink);
                       });
  }
  if (!rows.html.empty() || rows.csv) {
    throw std::invalid_argument(
        "a detached sweep has no rows yet; give --html or --csv to 'weft show'");
  }
  context.connect().sweep(request, [&](const v1::RunEvent& event) {
    const v1::Run& run = event.run();
    tell(fmt::format("run {}: {}{}", run.id(), describe_plan(run.plan()),
                     run.waits_for().empty() ? "" : "; queued, waiting for " + run.waits_for()));
    tell(fmt::format("'weft show {0} --follow' waits for it, and 'weft cancel {0}' stops it.",
                     run.id()));
    context.view()->detached(run);
  });
  return kExitHealthy;
}

ExitCode show_plan(const Context& context, const v1::SweepRequest& request) {
  const v1::SweepPlan plan = context.connect().plan(request);
  context.view()->plan(request, plan);
  return plan.groups() > 0 ? kExitHealthy : kExitUnknown;
}

ExitCode cancel_sweep(const Context& context, std::uint64_t run) {
  ControllerClient controller = context.connect();
  v1::RunRequest request;
  request.set_id(run);
  v1::Run latest = controller.cancel(request);
  // So that the nodes are free once this returns.
  request.set_id(latest.id());
  request.set_follow(true);
  if (latest.state() <= v1::RUN_STATE_RUNNING) {
    controller.show(request, [&](const v1::RunEvent& event) {
      if (event.has_run()) latest = event.run();
    });
  }
  context.view()->cancelled(latest);
  return kExitHealthy;
}

ExitCode show_results(const Context& context, const std::string& source, bool follow,
                      const RowOptions& rows) {
  auto request = run_named(source);
  if (!request) return present_file(context, source, rows);
  request->set_follow(follow);
  return present_run(context, rows, follow,
                     [&](ControllerClient& controller, const EventSink& sink) {
                       controller.show(*request, sink);
                     });
}

ExitCode compare_results(const Context& context, const std::string& before,
                         const std::string& after, double tolerance) {
  if (before == "-" && after == "-")
    throw std::invalid_argument("only one of the two can be standard input");
  const Sample first = sample_of(context, before);
  const Comparison comparison = compare(first, sample_of(context, after), tolerance);
  context.view()->comparison(comparison);
  return comparison.verdict.code;
}

}  // namespace weft::client
