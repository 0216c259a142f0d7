#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "client/verdict.h"
#include "client/views.h"
#include "common/enum_name.h"
#include "common/text.h"
#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

using Json = nlohmann::ordered_json;

void print_json(const Json& document) {
  fmt::print("{}\n", document.dump(-1, ' ', true, Json::error_handler_t::replace));
}

template <typename Items, typename Convert = std::identity>
Json list_of(const Items& items, Convert convert = {}) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

Json time_or_null(double time) { return time > 0 ? Json(format_time(time)) : Json(); }

Json reading_json(const v1::LastReading& reading) {
  Json json{{"scope", reading.has_rail() ? "network" : "node"}};
  if (reading.has_rail()) json["rail"] = reading.rail();
  json["time"] = format_time(reading.time());
  json["bus_bandwidth_bytes_per_second"] = reading.bus_bandwidth();
  json["latency_seconds"] = reading.latency_seconds();
  json["ratio"] = reading.has_ratio() ? Json(reading.ratio()) : Json();
  return json;
}

Json node_json(const v1::NodeStatus& node) {
  return {{"name", node.name()},
          {"state", enum_name(node.state())},
          {"busy", node.busy()},
          {"paused", node.paused()},
          {"measured_at", time_or_null(node.measured_at())},
          {"notes", list_of(node.notes())},
          {"readings", list_of(node.readings(), reading_json)}};
}

Json evidence_json(const v1::Evidence& probe) {
  const char* index = probe.scope() == v1::SCOPE_NODE ? "gpu" : "rail";
  const auto rank_json = [&](const v1::Rank& rank) {
    return Json{{"node", rank.node()}, {index, rank.index()}};
  };
  return {{"time", format_time(probe.time())},
          {"scope", enum_name(probe.scope())},
          {"ranks", list_of(probe.ranks(), rank_json)},
          {"bus_bandwidth_bytes_per_second", probe.bus_bandwidth()},
          {"expected_bytes_per_second", probe.expected_bandwidth()},
          {"symptom",
           probe.symptom() == v1::SYMPTOM_UNSPECIFIED ? Json() : Json(enum_name(probe.symptom()))},
          {"detail", probe.detail()}};
}

Json finding_json(const v1::FindingRecord& record) {
  const v1::Finding& finding = record.finding();
  Json json{{"id", finding.id()}, {"part", enum_name(finding.part())}};
  if (finding.has_node()) json["node"] = finding.node();
  if (finding.has_gpu()) json["gpu"] = finding.gpu();
  if (finding.has_rail()) json["rail"] = finding.rail();
  if (finding.has_switch_name()) json["switch"] = finding.switch_name();
  json["symptom"] = enum_name(finding.symptom());
  json["loss"] = finding.loss();
  json["since"] = format_time(finding.since());
  if (record.closed_at() > 0) json["cleared"] = format_time(record.closed_at());
  json["recurrences"] = finding.recurrences();
  json["intermittent"] = finding.intermittent();
  json["summary"] = finding.summary();
  json["nodes"] = list_of(finding.nodes());
  json["causes"] = list_of(record.causes(), [](const v1::Cause& cause) {
    return Json{{"text", cause.text()}, {"next_step", cause.next_step()}};
  });
  if (!finding.evidence().empty()) json["evidence"] = list_of(finding.evidence(), evidence_json);
  return json;
}

Json expectation_json(const v1::Expectation& shape) {
  return {{"scope", enum_name(shape.scope())},
          {"hardware", shape.hardware()},
          {"shape", shape.shape()},
          {"bus_bandwidth_bytes_per_second",
           shape.bus_bandwidth() > 0 ? Json(shape.bus_bandwidth()) : Json()},
          {"noise", shape.noise()},
          {"probes", shape.probes()},
          {"settled", shape.settled()}};
}

Json switch_json(const v1::TopologyReply::Switch& entry) {
  Json json{{"name", entry.name()},
            {"nodes", list_of(entry.nodes())},
            {"switches", list_of(entry.switches())}};
  if (entry.is_block()) json["block"] = true;
  return json;
}

Json names_in(const std::string& hostlist) {
  return hostlist.empty() ? Json::array() : Json(expand_hostlist(hostlist));
}

Json status_json(const v1::StatusReply& status) {
  return {{"verdict", verdict_of(status).word},
          {"time", format_time(status.time())},
          {"nodes", list_of(status.nodes(), node_json)},
          {"findings", list_of(status.findings(), finding_json)},
          {"trouble", list_of(status.trouble())}};
}

Json step_json(const Acceptance::Step& step) {
  return {{"name", step.name},
          {"result", step.verdict.word},
          {"run", step.run > 0 ? Json(step.run) : Json()},
          {"figures", step.figures},
          {"problems", step.problems},
          {"untested", step.untested}};
}

Json plan_json(const v1::SweepRequest& request, const v1::SweepPlan& plan) {
  const auto skipped_json = [](const v1::SkippedNodes& skipped) {
    return Json{{"nodes", names_in(skipped.nodes())}, {"reason", skipped.reason()}};
  };
  return {{"pattern", pattern_name(request.pattern())},
          {"nodes", names_in(plan.nodes())},
          {"skipped", list_of(plan.skipped(), skipped_json)},
          {"stages", plan.stages()},
          {"groups", plan.groups()},
          {"likely_seconds", plan.likely_seconds()}};
}

Json group_json(const v1::RunGroup& group) {
  return {{"stage", group.stage() + 1},
          {"nodes", names_in(group.nodes())},
          {"rail", group.has_rail() ? Json(group.rail()) : Json()},
          {"label", group.label()}};
}

Json run_json(const v1::Run& run) {
  Json json{{"id", run.id()},
            {"state", enum_name(run.state())},
            {"submitted", format_time(run.submitted())},
            {"ended", time_or_null(run.ended())},
            {"what", describe_request(run.request())},
            {"note", run.request().note()},
            {"groups_measured", run.groups_ok()},
            {"groups_failed", run.groups_failed()}};
  json.update(plan_json(run.request(), run.plan()));
  return json;
}

Json change_json(const Comparison::Change& change) {
  constexpr std::array kTrends{"slower", "faster", "same"};
  const auto side = [](double bandwidth, double seconds) {
    return Json{{"bus_bandwidth_bytes_per_second", bandwidth}, {"time_seconds", seconds}};
  };
  return {{"trend", kTrends.at(change.trend)},
          {"series", change.series},
          {"place", change.place},
          {"size_bytes", change.bytes},
          {"before", side(change.bandwidth_before, change.seconds_before)},
          {"after", side(change.bandwidth_after, change.seconds_after)},
          {"allowance_ratio", change.allowance}};
}

Json difference_json(const Comparison::Difference& difference) {
  const auto value = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"name", difference.name},
          {"before", value(difference.before)},
          {"after", value(difference.after)}};
}

class JsonView final : public View {
 public:
  void start_page(const std::string& /*heading*/) override {}
  void status(const v1::StatusReply& status) override { print_json(status_json(status)); }
  void check(const v1::StatusReply& status) override { print_json(status_json(status)); }

  void acceptance(const Acceptance& acceptance) override {
    Json json = status_json(acceptance.status);
    json["verdict"] = acceptance.verdict.word;
    json["steps"] = list_of(acceptance.steps, step_json);
    print_json(json);
  }

  void explain(const v1::StatusReply& status) override {
    print_json({{"findings", list_of(status.findings(), finding_json)}});
  }

  void baseline(const v1::BaselineReply& baseline) override {
    print_json({{"expectations", list_of(baseline.expectations(), expectation_json)}});
  }

  void topology(const v1::TopologyReply& topology) override {
    print_json({{"switches", list_of(topology.switches(), switch_json)}});
  }

  void nodes(const std::string& what, const v1::NodesReply& nodes) override {
    print_json({{what, names_in(nodes.nodes())}});
  }

  void plan(const v1::SweepRequest& request, const v1::SweepPlan& plan) override {
    Json json = plan_json(request, plan);
    json["first_groups"] = list_of(plan.first_groups(), group_json);
    print_json(json);
  }

  void detached(const v1::Run& run) override { print_json(run_json(run)); }
  void cancelled(const v1::Run& run) override { print_json(run_json(run)); }

  void history(const v1::HistoryReply& history) override {
    print_json({{"runs", list_of(history.runs(), run_json)},
                {"findings", list_of(history.findings(), finding_json)},
                {"more", history.more()}});
  }

  void comparison(const Comparison& comparison) override {
    print_json({{"verdict", comparison.verdict.word},
                {"before", comparison.before},
                {"after", comparison.after},
                {"changes", list_of(comparison.changes, change_json)},
                {"failures", comparison.failures},
                {"settings", list_of(comparison.settings, difference_json)},
                {"unmatched", comparison.unmatched}});
  }

  void script(const std::string& text) override { print_json({{"script", text}}); }
};

}  // namespace

std::unique_ptr<View> make_json_view() { return std::make_unique<JsonView>(); }

}  // namespace weft::client
