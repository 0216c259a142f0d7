#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "weft/v1/task.pb.h"

namespace weft::worker {

// The order on standard input. It stays there for a child to read too.
v1::WorkerOrder read_order();

// The worker's end of its socket to the agent. Any thread may send.
class AgentLink {
 public:
  void send(const v1::WorkerMessage& message);
  void enter(v1::Phase phase);
  void end_task(v1::Outcome outcome, const std::string& detail, const v1::ProbeFacts& facts = {});

  // Both wait for the other processes, for as long as the agent lets this one live.
  std::vector<std::string> all_gather(const v1::Task& task, const std::string& mine);
  void pass_gate();

 private:
  v1::Gathered exchange(const v1::WorkerMessage& request);

  std::mutex sending_;
};

}  // namespace weft::worker
