// weft-worker: runs an agent's tasks in a process that can be killed.

#include <algorithm>
#include <iostream>

#include "bench_core/sweep/backend.h"
#include "bench_core/sweep/session.h"
#include "common/topology/hostlist.h"
#include "daemon/worker/agent_link.h"
#include "daemon/worker/heartbeat.h"
#include "daemon/worker/polite_wait.h"

namespace weft::worker {
namespace {

constexpr double kControlSeconds = 60;

bench::Membership membership(const v1::WorkerOrder& order, const v1::Task& task, AgentLink& agent) {
  bench::Membership member{
      .backend = order.backend(),
      .process_rank = static_cast<int>(task.process_rank()),
      .nodes = expand_hostlist(task.nodes()),
      .all_gather = [&](const std::string& mine) { return agent.all_gather(task, mine); }};
  const auto& visible = order.visible_gpus();
  for (const auto gpu : task.gpus()) {
    member.devices.push_back(static_cast<int>(std::ranges::find(visible, gpu) - visible.begin()));
  }
  return member;
}

// Returns whether the process is fit for another task.
bool run_task(const v1::WorkerOrder& order, const v1::Task& task, AgentLink& agent,
              Heartbeat& heartbeat, std::unique_ptr<bench::Session>& session) {
  try {
    // A group of several processes starts to connect when its first all-gather returns.
    agent.enter(task.process_count() == 1 ? v1::PHASE_CONNECT : v1::PHASE_LAUNCH);
    session = bench::Session::join(membership(order, task, agent));
    if (task.gated()) agent.pass_gate();
    heartbeat.expect_progress_within(0);
    agent.enter(v1::PHASE_DATA);
    session->run(task.spec(),
                 {.measured =
                      [&](const v1::Measurement& measurement) {
                        v1::WorkerMessage message;
                        *message.mutable_measurement() = measurement;
                        message.mutable_measurement()->clear_nodes();  // the task has them
                        agent.send(message);
                      },
                  .alive = [&](double seconds) { heartbeat.expect_progress_within(seconds); }});
    v1::ProbeFacts facts;
    if (task.controls()) {
      // The controls report no progress, and must not look like a dead link.
      heartbeat.expect_progress_within(kControlSeconds);
      for (v1::GpuControl& control : session->control()) {
        control.set_index(order.visible_gpus(static_cast<int>(control.index())));
        facts.mutable_controls()->Add(std::move(control));
      }
    }
    agent.end_task(v1::OUTCOME_OK, "", facts);
    return true;
  } catch (const bench::FabricError& error) {
    agent.end_task(v1::OUTCOME_FAILED, error.what());
  } catch (const std::invalid_argument& error) {
    agent.end_task(v1::OUTCOME_REFUSED, error.what());
  } catch (const bench::OutOfMemory& error) {
    agent.end_task(v1::OUTCOME_REFUSED, error.what());
  } catch (const std::exception& error) {
    agent.end_task(v1::OUTCOME_ERROR, error.what());
  }
  return false;
}

[[noreturn]] void run_order() {
  const v1::WorkerOrder order = read_order();
  if (order.backend() == v1::BACKEND_MPI) wait_politely();
  AgentLink agent;
  Heartbeat heartbeat(agent);
  for (const v1::Task& task : order.tasks()) {
    std::unique_ptr<bench::Session> session;
    // The clean-up of a failed session can hang, and the kernel does it anyway.
    if (!run_task(order, task, agent, heartbeat, session)) std::_Exit(EXIT_FAILURE);
  }
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace weft::worker

int main() {
  try {
    weft::worker::run_order();
  } catch (const std::exception& error) {
    std::cerr << "weft-worker: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
