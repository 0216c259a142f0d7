#include "daemon/worker/agent_link.h"

#include <sys/socket.h>

#include <array>

#include "common/text.h"
#include "common/unique_fd.h"
#include "daemon/worker/wire.h"

namespace weft::worker {

v1::WorkerOrder read_order() {
  v1::WorkerOrder order;
  if (lseek(STDIN_FILENO, 0, SEEK_SET) != 0 || !order.ParseFromFileDescriptor(STDIN_FILENO) ||
      order.tasks().empty()) {
    throw std::runtime_error("this program is started by weftd agent, not by hand");
  }
  return order;
}

void AgentLink::send(const v1::WorkerMessage& message) {
  const std::string bytes = wire::frame(message);
  const std::lock_guard lock(sending_);
  for (std::string_view rest = bytes; !rest.empty();) {
    rest.remove_prefix(
        checked(TEMP_FAILURE_RETRY(::send(wire::kAgentFd, rest.data(), rest.size(), MSG_NOSIGNAL)),
                "cannot reach the agent"));
  }
}

void AgentLink::enter(v1::Phase phase) {
  v1::WorkerMessage message;
  message.set_phase(phase);
  send(message);
}

void AgentLink::end_task(v1::Outcome outcome, const std::string& detail,
                         const v1::ProbeFacts& facts) {
  v1::WorkerMessage message;
  v1::Report& report = *message.mutable_task_ended();
  report.set_outcome(outcome);
  report.set_detail(printable(detail));
  *report.mutable_facts() = facts;
  send(message);
}

std::vector<std::string> AgentLink::all_gather(const v1::Task& task, const std::string& mine) {
  v1::WorkerMessage request;
  request.mutable_contribution()->set_data(mine);
  const v1::Gathered gathered = exchange(request);
  std::vector<std::string> all(task.process_count());
  for (const auto& [rank, data] : gathered.data()) all.at(rank) = data;
  return all;
}

void AgentLink::pass_gate() {
  v1::WorkerMessage request;
  request.mutable_contribution()->set_gate(true);
  exchange(request);
}

// A worker and its PMIx server share the socket, but one waits whenever the other exchanges.
v1::Gathered AgentLink::exchange(const v1::WorkerMessage& request) {
  send(request);
  v1::Gathered reply;
  std::array<char, 1 << 16> chunk{};
  for (std::string received; !wire::unframe(received, reply);) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(wire::kAgentFd, chunk.data(), chunk.size()));
    if (count <= 0) throw std::runtime_error("the agent has gone");
    received.append(chunk.data(), count);
  }
  return reply;
}

}  // namespace weft::worker
