#include <absl/strings/ascii.h>

#include <cmath>
#include <map>

#include "client/live_run.h"
#include "client/status_text.h"
#include "client/views.h"
#include "common/enum_name.h"
#include "common/text.h"
#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

constexpr size_t kMostListed = 12;

std::string describe_change(const Comparison::Change& change) {
  // A file's bandwidth has two decimals, which for a small size leaves nothing.
  constexpr std::uint64_t kLeastForBandwidth = 64 << 10;
  const bool by_time = change.bytes < kLeastForBandwidth || change.bandwidth_before == 0;
  const double ratio = change.seconds_after / change.seconds_before;
  return fmt::format(
      "{}, {}: {} -> {} ({:+.1f}%) at {}", change.place, change.series,
      by_time ? format_duration(change.seconds_before) : format_bandwidth(change.bandwidth_before),
      by_time ? format_duration(change.seconds_after) : format_bandwidth(change.bandwidth_after),
      100 * ((by_time ? ratio : 1 / ratio) - 1), format_size(change.bytes));
}

std::string describe_outcome(const v1::Run& run) {
  if (run.groups_failed() > 0) return fmt::format("{} failed", run.groups_failed());
  return run.state() == v1::RUN_STATE_DONE && !is_whole(run) ? "incomplete"
                                                             : enum_name(run.state());
}

void print_step(Screen& screen, const Acceptance::Step& step) {
  const bool applies = step.verdict.word != "inapplicable";
  screen.spans({{fmt::format("  {:10}", applies ? step.verdict.word : "n/a"),
                 applies ? tone_of(step.verdict.code) : Tone::kFaint},
                {step.name + (step.run > 0 ? fmt::format(" (run {})", step.run) : "")}});
  for (const auto* details : {&step.problems, &step.figures}) {
    for (size_t index = 0; index < std::min(details->size(), kMostListed); ++index) {
      screen.spans({{std::string(14, ' ') + (*details)[index],
                     details == &step.figures ? Tone::kFaint : Tone::kPlain}});
    }
    if (details->size() > kMostListed)
      screen.line("{:14}and {} more", "", details->size() - kMostListed);
  }
}

class TextView final : public View {
 public:
  void start_page(const std::string& heading) override {
    screen_.start_page();
    screen_.spans({{heading, Tone::kFaint}});
  }

  void status(const v1::StatusReply& status) override { print_status(screen_, status, false); }
  void check(const v1::StatusReply& status) override { print_status(screen_, status, true); }

  void acceptance(const Acceptance& acceptance) override {
    std::map<std::string, size_t> counts;
    std::map<std::string, std::vector<std::string>> steps_by_gap;
    for (const Acceptance::Step& step : acceptance.steps) {
      ++counts[step.verdict.word];
      for (const std::string& gap : step.untested) steps_by_gap[gap].push_back(step.name);
    }
    std::string headline = "full check of " + counted(acceptance.status.nodes_size(), "node");
    for (const char* word : {"failed", "suspect", "untested", "passed"}) {
      if (counts[word] > 0) headline += fmt::format(", {} {}", counted(counts[word], "step"), word);
    }
    screen_.verdict(acceptance.verdict.code, acceptance.verdict.word, headline);
    screen_.line("");
    for (const Acceptance::Step& step : acceptance.steps) print_step(screen_, step);
    std::vector<std::string> gaps;
    gaps.reserve(steps_by_gap.size());
    for (const auto& [gap, steps] : steps_by_gap) {
      gaps.push_back(fmt::format(
          "{} ({})", gap, steps.size() == 1 ? steps.front() : counted(steps.size(), "step")));
    }
    screen_.list("Could not be tested:", gaps, SIZE_MAX);
    for (const auto& record : acceptance.status.findings())
      print_finding(screen_, record, acceptance.status.time());
  }

  void explain(const v1::StatusReply& status) override {
    const bool cleared = status.findings_size() == 1 && status.findings(0).closed_at() > 0;
    screen_.line("{}", counted(status.findings_size(), cleared ? "past finding" : "open finding"));
    for (const auto& record : status.findings()) {
      print_finding(screen_, record, status.time());
      for (const v1::Evidence& probe : record.finding().evidence()) {
        screen_.line("    {}  {:4}  {:28}  {}", format_time(probe.time()),
                     probe.symptom() == v1::SYMPTOM_UNSPECIFIED ? "good" : "BAD",
                     describe_ranks(probe), describe_reading(probe));
      }
    }
  }

  void baseline(const v1::BaselineReply& baseline) override {
    if (baseline.expectations().empty())
      return screen_.line("No expectations yet: the next rounds will teach them.");
    std::map<std::string, std::vector<v1::Expectation>> by_hardware;
    for (const auto& shape : baseline.expectations())
      by_hardware[shape.hardware()].push_back(shape);
    for (const auto& [hardware, shapes] : by_hardware) {
      screen_.line("{}", hardware);
      for (const v1::Expectation& shape : shapes) {
        screen_.line(
            "  {:7}  {:46}  {}", enum_name(shape.scope()), shape.shape(),
            shape.bus_bandwidth() == 0
                ? "no baseline yet"
                : fmt::format("{} ±{:.1f}%, from {}{}", format_bandwidth(shape.bus_bandwidth()),
                              100 * shape.noise(), counted(shape.probes(), "probe"),
                              shape.settled() ? "" : ", still learning"));
      }
    }
  }

  void topology(const v1::TopologyReply& topology) override {
    if (topology.switches().empty()) return screen_.line("No switches are known.");
    const auto listed = [](const char* what, const auto& names) {
      return names.empty()
                 ? ""
                 : fmt::format("  {} {}", what, fold_hostlist({names.begin(), names.end()}));
    };
    for (const auto& entry : topology.switches()) {
      screen_.line("{} {}{}{}", entry.is_block() ? "block" : "switch", entry.name(),
                   listed("nodes", entry.nodes()), listed("switches", entry.switches()));
    }
  }

  void nodes(const std::string& what, const v1::NodesReply& nodes) override {
    screen_.line("{}: {}", what, nodes.nodes().empty() ? "no node is known yet" : nodes.nodes());
  }

  void plan(const v1::SweepRequest& request, const v1::SweepPlan& plan) override {
    screen_.line("{}: {}", describe_request(request),
                 plan.groups() > 0 ? describe_plan(plan) : "nothing can be measured");
    std::vector<std::string> lines;
    for (const v1::RunGroup& group : plan.first_groups()) {
      lines.push_back(fmt::format("stage {}: {}{}{}", group.stage() + 1,
                                  brief_hostlist(group.nodes()),
                                  group.has_rail() ? fmt::format(" on rail {}", group.rail()) : "",
                                  group.label().empty() ? "" : ", " + group.label()));
    }
    if (lines.size() < plan.groups())
      lines.push_back(fmt::format("and {} more", plan.groups() - lines.size()));
    screen_.list("Groups:", lines, SIZE_MAX);
    lines.clear();
    for (const v1::SkippedNodes& skipped : plan.skipped()) {
      lines.push_back(brief_hostlist(skipped.nodes()) + ": " + skipped.reason());
    }
    screen_.list("Left out:", lines, kMostListed);
  }

  void detached(const v1::Run& run) override { screen_.line("{}", run.id()); }

  void cancelled(const v1::Run& run) override {
    const bool stopped = run.state() == v1::RUN_STATE_CANCELLED;
    screen_.line("run {} {}", run.id(), stopped ? "is cancelled" : "had already ended");
  }

  void history(const v1::HistoryReply& history) override {
    if (history.runs().empty()) screen_.line("No runs.");
    if (!history.runs().empty())
      screen_.spans({{fmt::format("{:>7}  {:22}{:13}{}", "run", "submitted", "state", "what"),
                      Tone::kFaint}});
    for (const v1::Run& run : history.runs()) {
      const std::string& note = run.request().note();
      screen_.spans({{fmt::format("{:7}  {:22}", run.id(), format_time(run.submitted()))},
                     {fmt::format("{:13}", describe_outcome(run)),
                      run.groups_failed() > 0 ? Tone::kBad : Tone::kPlain},
                     {fmt::format("{}, on {}{}", describe_request(run.request()),
                                  brief_hostlist(run.plan().nodes(), 30),
                                  note.empty() ? "" : " (" + note + ")")}});
    }
    screen_.line("");
    if (history.findings().empty()) screen_.line("No findings.");
    if (!history.findings().empty())
      screen_.spans({{fmt::format("{:>7}  {:22}{:13}{}", "finding", "since", "lasted", "what"),
                      Tone::kFaint}});
    for (const v1::FindingRecord& record : history.findings()) {
      const v1::Finding& finding = record.finding();
      const bool is_open = record.closed_at() == 0;
      screen_.spans(
          {{fmt::format("{:7}  {:22}", finding.id(), format_time(finding.since()))},
           {fmt::format("{:13}", is_open
                                     ? "still open"
                                     : format_duration(std::max(
                                           1.0, std::round(record.closed_at() - finding.since())))),
            is_open ? Tone::kBad : Tone::kPlain},
           {finding.summary()}});
    }
    if (history.more()) screen_.line("There are more: raise --limit, or give --until.");
  }

  void comparison(const Comparison& comparison) override {
    std::array<std::vector<std::string>, 3> lines;  // by trend
    for (const Comparison::Change& change : comparison.changes)
      lines.at(change.trend).push_back(describe_change(change));
    const auto& [slower, faster, same] = lines;
    screen_.verdict(comparison.verdict.code, comparison.verdict.word,
                    fmt::format("from {} to {}, {} slower, {} faster, {} within noise{}",
                                comparison.before, comparison.after, slower.size(), faster.size(),
                                same.size(), comparison.failures.empty() ? "" : ", and failures"));
    screen_.list("Failed in the second:", comparison.failures, kMostListed);
    screen_.list("Slower:", slower, kMostListed);
    screen_.list("Faster:", faster, kMostListed / 2);
    screen_.list("Within noise:", same, slower.empty() ? kMostListed / 2 : 2);
    std::vector<std::string> settings;
    settings.reserve(comparison.settings.size());
    for (const auto& [name, before, after] : comparison.settings) {
      const auto shown = [](const std::string& value) {
        return value.empty() ? "(none recorded)" : fmt::format("{:.200}", value);
      };
      settings.push_back(fmt::format("{}: {} -> {}", name, shown(before), shown(after)));
    }
    screen_.list("What changed in the setting:", settings, 2 * kMostListed);
    screen_.list("Not compared:", comparison.unmatched, kMostListed);
  }

  void script(const std::string& text) override { fmt::print("{}", text); }

 private:
  Screen screen_;
};

}  // namespace

std::unique_ptr<View> make_text_view() { return std::make_unique<TextView>(); }

}  // namespace weft::client
