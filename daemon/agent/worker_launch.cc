#include "daemon/agent/worker_launch.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <fstream>
#include <set>

#include "common/text.h"
#include "daemon/worker/wire.h"

namespace weft::agent {
namespace {

constexpr const char* kOutputFile = "output";
constexpr std::streamoff kLastWordsBytes = 400;

}  // namespace

ScratchDir::ScratchDir(const std::filesystem::path& parent) {
  std::string name = parent / "XXXXXX";
  checked(mkdtemp(name.data()) != nullptr ? 0 : -1, "cannot make a folder in " + parent.string());
  path_ = name;
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

node::Path path_of(const std::deque<v1::Task>& tasks) {
  std::set<int> gpus;
  for (const v1::Task& task : tasks) gpus.insert(task.gpus().begin(), task.gpus().end());
  node::Path path{.gpus = {gpus.begin(), gpus.end()}, .site_tuned = tasks.front().site_tuned()};
  if (tasks.front().has_rail()) path.rail = static_cast<int>(tasks.front().rail());
  return path;
}

std::unique_ptr<Process> launch_worker(node::Lease& lease, v1::Backend backend,
                                       const std::deque<v1::Task>& tasks,
                                       const std::filesystem::path& scratch, int socket) {
  const node::Path path = path_of(tasks);
  v1::WorkerOrder order;
  order.set_backend(backend);
  order.mutable_visible_gpus()->Add(path.gpus.begin(), path.gpus.end());
  order.mutable_tasks()->Add(tasks.begin(), tasks.end());
  const UniqueFd input(checked(memfd_create("weft-order", MFD_CLOEXEC), "cannot make a file"));
  checked(order.SerializeToFileDescriptor(input.get()) ? 0 : -1, "cannot write a worker's order");
  const UniqueFd output(
      checked(open((scratch / kOutputFile).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600),
              "cannot make a file in " + scratch.string()));

  Command command{.arguments = {sibling_program("weft-worker")},
                  .environment = lease.environment(path, scratch),
                  .descriptors = {{STDIN_FILENO, input.get()},
                                  {STDOUT_FILENO, output.get()},
                                  {STDERR_FILENO, output.get()},
                                  {wire::kAgentFd, socket}}};
  for (const auto& [name, value] : tasks.front().nccl_tuning()) command.environment[name] = value;
  if (backend == v1::BACKEND_MPI) command.arguments = {sibling_program("weft-pmix"), scratch};
  auto process = lease.start(command);
  if (!process) throw std::runtime_error("the node has turned busy");
  return process;
}

std::string with_last_words(const std::string& detail, const std::filesystem::path& scratch) {
  std::ifstream output(scratch / kOutputFile, std::ios::ate);
  output.seekg(std::max<std::streamoff>(0, output.tellg() - kLastWordsBytes));
  std::string words(std::istreambuf_iterator<char>(output), {});
  std::ranges::replace(words, '\n', ' ');
  absl::RemoveExtraAsciiWhitespace(&words);
  return words.empty() ? detail : detail + ": " + printable(words);
}

}  // namespace weft::agent
