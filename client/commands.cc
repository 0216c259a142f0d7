#include "client/commands.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

#include "client/host_file.h"
#include "client/screen.h"
#include "client/verdict.h"
#include "common/text.h"
#include "common/topology/hostlist.h"
#include "common/topology_message.h"

namespace weft::client {

std::string Context::hostlist(const std::string& nodes) const {
  std::error_code unreadable;
  const bool is_file = std::filesystem::exists(nodes, unreadable) &&
                       !std::filesystem::is_directory(nodes, unreadable);
  if (nodes != "-" && !is_file && nodes.find_first_of("/.") != 0) return nodes;
  std::ifstream file(nodes, std::ios::binary);
  std::vector<std::string> names;
  try {
    if (nodes != "-" && !file) throw std::invalid_argument(std::strerror(errno));
    names = read_host_file(nodes == "-" ? std::cin : file);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("host file {}: {}", nodes, error.what()));
  }
  std::vector<std::string> known;
  const v1::StatusReply fleet = connect().status({});
  for (const v1::NodeStatus& node : fleet.nodes()) known.push_back(node.name());
  if (std::ranges::count(known, nodes) > 0) return nodes;
  respell(names, known);
  return fold_hostlist(std::move(names));
}

ExitCode show_status(const Context& context, const std::string& nodes) {
  v1::StatusRequest request;
  request.set_nodes(nodes);
  const v1::StatusReply status = context.connect().status(request);
  context.view()->status(status);
  return verdict_of(status).code;
}

ExitCode watch_status(const Context& context, const std::string& nodes, Duration period) {
  v1::StatusRequest request;
  request.set_nodes(nodes);
  for (bool first = true;; first = false) {
    const auto view = context.view();
    try {
      const v1::StatusReply status = context.connect().status(request);
      view->start_page(fmt::format("{}, every {}; Ctrl-C ends", format_time(status.time()),
                                   format_duration(period.count())));
      view->status(status);
    } catch (const std::runtime_error& error) {
      if (first) throw;
      // The last verdict must not stay up as if it were still known.
      view->start_page("trying again; Ctrl-C ends");
      v1::StatusReply unknown;
      unknown.set_time(static_cast<double>(std::time(nullptr)));
      unknown.add_trouble(error.what());
      view->status(unknown);
    }
    if (std::fflush(stdout) != 0) return kExitUnknown;
    std::this_thread::sleep_for(period);
  }
}

v1::StatusReply check_now(ControllerClient& controller, const std::string& nodes) {
  v1::CheckRequest request;
  request.set_nodes(nodes);
  std::optional<v1::StatusReply> verdict;
  controller.check(request, [&](const v1::CheckEvent& event) {
    if (event.has_progress()) return tell(event.progress());
    verdict = event.verdict();
  });
  if (!verdict) throw std::runtime_error("the controller stopped during the check; try again");
  return *verdict;
}

ExitCode run_check(const Context& context, const std::string& nodes) {
  ControllerClient controller = context.connect();
  const v1::StatusReply status = check_now(controller, nodes);
  context.view()->check(status);
  return verdict_of(status).code;
}

ExitCode show_history(const Context& context, const v1::HistoryRequest& request) {
  context.view()->history(context.connect().history(request));
  return kExitHealthy;
}

ExitCode explain(const Context& context, const std::string& subject) {
  std::uint64_t id = 0;
  const bool by_id = absl::SimpleAtoi(subject, &id);
  v1::StatusRequest request;
  request.set_evidence(true);
  if (!by_id) request.set_nodes(context.hostlist(subject));
  v1::StatusReply status = context.connect().status(request);
  if (by_id) {
    auto& findings = *status.mutable_findings();
    const auto other = [id](const v1::FindingRecord& record) {
      return record.finding().id() != id;
    };
    findings.erase(std::remove_if(findings.begin(), findings.end(), other), findings.end());
    if (findings.empty()) {
      v1::HistoryRequest past;
      past.set_finding(id);
      if (id != 0) findings = context.connect().history(past).findings();
      if (findings.empty()) {
        throw std::invalid_argument(
            fmt::format("no finding has the number {}; 'weft history' lists them", id));
      }
      context.view()->explain(status);
      return kExitHealthy;
    }
  }
  context.view()->explain(status);
  return verdict_of(status).code;
}

ExitCode show_baseline(const Context& context, bool accept) {
  v1::BaselineRequest request;
  request.set_accept(accept);
  const v1::BaselineReply reply = context.connect().baseline(request);
  if (accept) fmt::print(stderr, "Present performance is now what Weft expects.\n");
  context.view()->baseline(reply);
  return kExitHealthy;
}

ExitCode show_topology(const Context& context, const std::string& file) {
  context.view()->topology(file.empty() ? context.connect().topology()
                                        : to_message(read_topology(file)));
  return kExitHealthy;
}

ExitCode set_paused(const Context& context, const std::string& nodes, bool paused) {
  v1::PauseRequest request;
  request.set_nodes(nodes);
  request.set_paused(paused);
  context.view()->nodes(paused ? "paused" : "resumed", context.connect().pause(request));
  return kExitHealthy;
}

ExitCode forget(const Context& context, const std::string& nodes) {
  v1::ForgetRequest request;
  request.set_nodes(nodes);
  context.view()->nodes("forgotten", context.connect().forget(request));
  return kExitHealthy;
}

}  // namespace weft::client
