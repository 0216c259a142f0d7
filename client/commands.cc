#include "client/commands.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "client/verdict.h"
#include "common/text.h"
#include "common/topology_message.h"

namespace weft::client {

ExitCode show_status(const Context& context, const std::string& nodes) {
  v1::StatusRequest request;
  request.set_nodes(nodes);
  const v1::StatusReply status = context.connect().status(request);
  context.view()->status(status);
  return verdict_of(status).code;
}

ExitCode run_check(const Context& context, const std::string& nodes) {
  v1::CheckRequest request;
  request.set_nodes(nodes);
  ExitCode code = kExitUnknown;
  context.connect().check(request, [&](const v1::CheckEvent& event) {
    if (event.has_progress()) return fmt::print(stderr, "{}\n", printable(event.progress()));
    context.view()->status(event.verdict());
    code = verdict_of(event.verdict()).code;
  });
  return code;
}

ExitCode explain(const Context& context, const std::string& subject) {
  std::uint64_t id = 0;
  const bool by_id = absl::SimpleAtoi(subject, &id);
  v1::StatusRequest request;
  request.set_evidence(true);
  if (!by_id) request.set_nodes(subject);
  v1::StatusReply status = context.connect().status(request);
  if (by_id) {
    auto& findings = *status.mutable_findings();
    const auto other = [id](const v1::FindingRecord& record) {
      return record.finding().id() != id;
    };
    findings.erase(std::remove_if(findings.begin(), findings.end(), other), findings.end());
    if (findings.empty()) {
      throw std::invalid_argument(
          fmt::format("no open finding has the number {}; 'weft status' lists them", id));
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
