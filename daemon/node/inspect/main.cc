// weft-inspect makes the calls into NVML and NCCL that the agent must not: they can hang, and they
// keep NVIDIA's devices open. Its standard input is a socket with one message in each packet.

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <filesystem>

#include "daemon/node/inspect/gpus.h"

namespace weft::node {
namespace {

Answer read_nccl() {
  Answer answer;
  // Through Weft's backend, because its search path decides which NCCL a worker gets.
  const auto backend =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/weft/libweft_nccl.so";
  void* library = dlopen(exists(backend) ? backend.c_str() : "libnccl.so.2", RTLD_LAZY);
  void* function = library != nullptr ? dlsym(library, "ncclGetVersion") : nullptr;
  int code = 0;
  if (function == nullptr || reinterpret_cast<int (*)(int*)>(function)(&code) != 0) {
    const char* reason = dlerror();
    answer.set_error(reason != nullptr ? reason : "it does not state its version");
    return answer;
  }
  const int major = code < 10000 ? 1000 : 10000;  // the scale grew with 2.9
  answer.set_version(fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100));
  if (Dl_info found{}; dladdr(function, &found) != 0) answer.set_library(found.dli_fname);
  return answer;
}

}  // namespace
}  // namespace weft::node

int main() {
  using namespace weft::node;
  std::array<char, 64> packet{};
  ssize_t size = 0;
  for (Question question; (size = recv(STDIN_FILENO, packet.data(), packet.size(), 0)) > 0 &&
                          question.ParseFromArray(packet.data(), static_cast<int>(size));) {
    Answer answer = question.topic() == Question::NCCL
                        ? read_nccl()
                        : read_gpus(question.topic() == Question::GPUS);
    answer.set_cpu_seconds(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
    const std::string bytes = answer.SerializeAsString();
    send(STDIN_FILENO, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  if (size < 0) fmt::print(stderr, "weft-inspect is run by weftd: try `weftd inventory`\n");
  return size == 0 ? 0 : 3;
}
