#include "client/verdict.h"

#include <algorithm>
#include <set>

namespace weft::client {

Verdict verdict_of(const v1::StatusReply& status) {
  const bool all_paused = std::ranges::all_of(status.nodes(), &v1::NodeStatus::paused);
  std::set<std::string> left_out;
  std::set<v1::NodeState> states;
  for (const v1::NodeStatus& node : status.nodes()) {
    if (node.paused() && !all_paused) {
      left_out.insert(node.name());
    } else {
      states.insert(node.state());
    }
  }
  const auto counts = [&](const auto& record) {
    return !left_out.contains(record.finding().node());
  };
  if (std::ranges::any_of(status.findings(), counts)) return {kExitFaulty, "faulty"};
  if (states.contains(v1::NODE_STATE_SUSPECT)) return {kExitSuspect, "suspect"};
  if (states == std::set{v1::NODE_STATE_HEALTHY} && status.trouble().empty()) {
    return {kExitHealthy, "healthy"};
  }
  return {kExitUnknown, "unknown"};
}

}  // namespace weft::client
