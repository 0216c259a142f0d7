// weft-pmix: starts one MPI worker without mpirun. It is the worker's PMIx server, and relays its
// fences through the controller. MPI_Init hangs if the server is in the worker's own process, and a
// server that lives on grows with every job, so each worker gets a parent of its own.

#include <absl/strings/str_join.h>
#include <pmix.h>
#include <pmix_server.h>

#include <array>
#include <iostream>
#include <thread>

#include "common/process.h"
#include "daemon/worker/agent_link.h"
#include "daemon/worker/wire.h"

namespace weft::worker {
namespace {

// PMIx's callbacks carry no pointer of ours.
struct Job {
  v1::Task task;
  AgentLink agent;
};
Job& job() {
  static Job instance;
  return instance;
}

void require(pmix_status_t status, const std::string& what) {
  if (status != PMIX_SUCCESS && status != PMIX_OPERATION_SUCCEEDED) {
    throw std::runtime_error(what + ": " + PMIx_Error_string(status));
  }
}

pmix_status_t on_fence(const pmix_proc_t* /*processes*/, size_t /*process_count*/,
                       const pmix_info_t* /*info*/, size_t /*info_count*/, char* data, size_t size,
                       pmix_modex_cbfunc_t done, void* context) {
  // The answer may not come from PMIx's own thread.
  std::thread([mine = std::string(data, size), done, context] {
    auto* all = new std::string(absl::StrJoin(job().agent.all_gather(job().task, mine), ""));
    done(
        PMIX_SUCCESS, all->data(), all->size(), context,
        [](void* held) { delete static_cast<std::string*>(held); }, all);
  }).detach();
  return PMIX_SUCCESS;
}

pmix_status_t on_abort(const pmix_proc_t* /*process*/, void* /*object*/, int /*status*/,
                       const char* /*message*/, pmix_proc_t* /*processes*/, size_t /*count*/,
                       pmix_op_cbfunc_t /*done*/, void* /*context*/) {
  job().agent.end_task(v1::OUTCOME_FAILED, "MPI gave up on the transport");
  return PMIX_OPERATION_SUCCEEDED;
}

class InfoList {
 public:
  InfoList() = default;
  InfoList(const InfoList&) = delete;
  InfoList& operator=(const InfoList&) = delete;

  // The entries' memory goes with this short-lived process.
  void add(const char* key, const void* value, pmix_data_type_t type) {
    require(PMIx_Info_load(&entries_.emplace_back(), key, value, type), key);
  }
  pmix_info_t* data() { return entries_.data(); }
  size_t size() const { return entries_.size(); }

 private:
  std::vector<pmix_info_t> entries_;
};

// One rank per node. Only the local name must be real, and the others must differ from it, or
// Open MPI would look for those ranks in shared memory.
void add_layout(InfoList& info, const v1::Task& task) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::vector<std::string> nodes;
  std::vector<std::uint32_t> ranks;
  for (std::uint32_t rank = 0; rank < task.process_count(); ++rank) {
    nodes.push_back(rank == task.process_rank() ? host.data() : "weftpeer" + std::to_string(rank));
    ranks.push_back(rank);
  }
  char* node_map = nullptr;
  char* process_map = nullptr;
  require(PMIx_generate_regex(absl::StrJoin(nodes, ",").c_str(), &node_map), "node map");
  require(PMIx_generate_ppn(absl::StrJoin(ranks, ";").c_str(), &process_map), "process map");
  info.add(PMIX_NODE_MAP, node_map, PMIX_REGEX);
  info.add(PMIX_PROC_MAP, process_map, PMIX_REGEX);
  const std::uint32_t count = task.process_count();
  for (const char* key : {PMIX_JOB_SIZE, PMIX_UNIV_SIZE, PMIX_MAX_PROCS}) {
    info.add(key, &count, PMIX_UINT32);
  }
}

// Returns the variables that lead the worker to this server.
Environment serve(const v1::Task& task, const std::string& scratch) {
  static pmix_server_module_t module{.abort = on_abort, .fence_nb = on_fence};
  InfoList settings;
  settings.add(PMIX_SERVER_TMPDIR, scratch.c_str(), PMIX_STRING);
  settings.add(PMIX_SYSTEM_TMPDIR, scratch.c_str(), PMIX_STRING);
  require(PMIx_server_init(&module, settings.data(), settings.size()), "cannot start PMIx");

  pmix_proc_t process{.rank = task.process_rank()};
  ("weft-" + std::to_string(task.probe())).copy(process.nspace, PMIX_MAX_NSLEN);
  InfoList info;
  add_layout(info, task);
  // Without these, Open MPI leaves folders in the system's temporary directory.
  info.add(PMIX_TMPDIR, scratch.c_str(), PMIX_STRING);
  info.add(PMIX_NSDIR, scratch.c_str(), PMIX_STRING);
  require(
      PMIx_server_register_nspace(process.nspace, 1, info.data(), info.size(), nullptr, nullptr),
      "cannot register the job");
  require(PMIx_server_register_client(&process, getuid(), getgid(), nullptr, nullptr, nullptr),
          "cannot register the worker");
  char** variables = nullptr;
  require(PMIx_server_setup_fork(&process, &variables), "cannot prepare the worker");
  return parse_environment(variables);
}

int host_worker(const std::string& scratch) {
  job().task = read_order().tasks(0);
  Environment environment = serve(job().task, scratch);
  environment.merge(current_environment());
  Command command{.arguments = {sibling_program("weft-worker")},
                  .environment = environment,
                  .own_group = false};
  // The one after the agent's is how a hold knows that every process has ended.
  for (int fd = 0; fd <= wire::kAgentFd + 1; ++fd) command.descriptors[fd] = fd;
  Process worker(command);
  const int status = *worker.wait(-1);
  if (status == 0) return EXIT_SUCCESS;
  throw std::runtime_error("the MPI process " + describe_exit(status));
}

}  // namespace
}  // namespace weft::worker

int main(int argc, char** argv) {
  int status = EXIT_FAILURE;
  try {
    status = weft::worker::host_worker(argc > 1 ? argv[1] : "");
  } catch (const std::exception& error) {
    std::cerr << "weft-pmix: " << error.what() << '\n';
  }
  // PMIx's threads still run, and the agent removes its files.
  std::_Exit(status);
}
