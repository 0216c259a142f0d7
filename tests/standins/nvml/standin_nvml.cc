// A test double for NVML that answers from the files of a stand-in node. README.md lists them.

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <sstream>
#include <vector>

#include "daemon/node/inspect/nvml.h"
#include "tests/standins/nvml/standin_files.h"

using namespace weft::nvml;
using weft::standin::contents;
using weft::standin::node_file;

struct weft::nvml::OpaqueDevice {
  std::string uuid;
  std::vector<unsigned> workers;
};

namespace {

constexpr uint64_t kContextBytes = 500 << 20;
constexpr uint64_t kIdleBytes = 1 << 20;

std::vector<OpaqueDevice> devices;

std::vector<std::string> words(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::string gpu_file(Device device, const std::string& name) {
  return node_file("nvml/" + device->uuid + "/" + name);
}

uint64_t number_in(const std::string& text, uint64_t otherwise) {
  return text.empty() ? otherwise : std::stoull(text, nullptr, 0);
}

template <typename Number>
Result answer(Device device, const char* file, uint64_t otherwise, Number* value) {
  *value = static_cast<Number>(number_in(gpu_file(device, file), otherwise));
  return kSuccess;
}

Result answer_text(const std::string& text, char* buffer, unsigned size) {
  std::snprintf(buffer, size, "%s", text.c_str());
  return kSuccess;
}

// Real workers show on their GPUs: they are the agent's children that were given the UUID.
void find_workers() {
  const auto offset = static_cast<unsigned>(number_in(node_file("nvml/pid-offset"), 0));
  std::error_code error;
  if (!node_file("nvml/sees-all").empty()) {
    for (const auto& process : std::filesystem::directory_iterator("/proc", error)) {
      if (contents(process.path() / "maps").find("libcudart") == std::string::npos) continue;
      devices.front().workers.push_back(std::stoul(process.path().filename()) + offset);
    }
    return;
  }
  const std::string threads = "/proc/" + std::to_string(getppid()) + "/task";
  for (const auto& thread : std::filesystem::directory_iterator(threads, error)) {
    for (const auto& pid : words(contents(thread.path() / "children"))) {
      const std::string environment = contents("/proc/" + pid + "/environ");
      for (OpaqueDevice& device : devices) {
        if (environment.find(device.uuid) == std::string::npos) continue;
        device.workers.push_back(std::stoul(pid) + offset);
      }
    }
  }
}

void hang_if_asked() {
  while (!node_file("nvml/hang").empty()) usleep(10'000);
}

}  // namespace

extern "C" {

Result nvmlInit_v2() {
  hang_if_asked();
  if (std::getenv("WEFT_STANDIN_DIR") == nullptr) return kDriverNotLoaded;
  return static_cast<Result>(number_in(node_file("nvml/init-error"), kSuccess));
}

const char* nvmlErrorString(Result result) {
  constexpr Result kVersionMismatch = 18;
  if (result == kDriverNotLoaded) return "Driver Not Loaded";
  if (result == kVersionMismatch) return "Driver/library version mismatch";
  return result == kNoPermission ? "Insufficient Permissions" : "Unknown Error";
}

Result nvmlSystemGetDriverVersion(char* buffer, unsigned size) {
  return answer_text(node_file("nvml/driver-version"), buffer, size);
}

Result nvmlDeviceGetCount_v2(unsigned* count) {
  hang_if_asked();
  devices.clear();
  for (const auto& uuid : words(node_file("gpus"))) devices.push_back({uuid});
  find_workers();
  *count = devices.size();
  return kSuccess;
}

Result nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* device) {
  if (index >= devices.size()) return kInvalidArgument;
  *device = &devices[index];
  return gpu_file(*device, "lost").empty() ? kSuccess : kGpuIsLost;
}

Result nvmlDeviceGetUUID(Device device, char* buffer, unsigned size) {
  return answer_text(device->uuid, buffer, size);
}

Result nvmlDeviceGetName(Device device, char* buffer, unsigned size) {
  return answer_text(gpu_file(device, "model"), buffer, size);
}

Result nvmlDeviceGetPciInfo_v3(Device device, PciInfo* pci) {
  const std::string address = gpu_file(device, "pci-address");
  const int found = std::sscanf(address.c_str(), "%x:%x:%x", &pci->domain, &pci->bus, &pci->device);
  return found == 3 ? kSuccess : kNotSupported;
}

Result nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, ProcessInfo* list) {
  if (const auto error = number_in(gpu_file(device, "processes-error"), 0)) {
    return static_cast<Result>(error);
  }
  std::vector<unsigned> pids = device->workers;
  for (const auto& pid : words(gpu_file(device, "processes"))) pids.push_back(std::stoul(pid));
  const unsigned room = *count;
  *count = pids.size();
  if (room < pids.size()) return kInsufficientSize;
  for (const unsigned pid : pids) *list++ = {pid, kContextBytes};
  return kSuccess;
}

Result nvmlDeviceGetMemoryInfo_v2(Device device, Memory* memory) {
  if (memory->version != Memory{}.version) return kInvalidArgument;
  memory->used =
      number_in(gpu_file(device, "memory"), kIdleBytes) + device->workers.size() * kContextBytes;
  return kSuccess;
}

Result nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  *pending = 0;
  return answer(device, "mig", 0, current);
}

Result nvmlDeviceGetComputeMode(Device device, unsigned* mode) {
  return answer(device, "compute-mode", 0, mode);
}

// Like a real link, it slows down while idle.
Result nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  *generation = 1;
  return device->workers.empty() ? kSuccess : answer(device, "pcie-generation", 5, generation);
}

Result nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* width) {
  return answer(device, "pcie-width", 16, width);
}

Result nvmlDeviceGetPcieReplayCounter(Device device, unsigned* replays) {
  return answer(device, "pcie-replays", 0, replays);
}

Result nvmlDeviceGetCurrentClocksEventReasons(Device device, unsigned long long* reasons) {
  return answer(device, "clock-events", 0, reasons);
}

Result nvmlDeviceGetNvLinkState(Device device, unsigned link, unsigned* up) {
  *up = link < number_in(gpu_file(device, "nvlinks"), kMaxLinks) ? 1 : 0;
  return kSuccess;
}

Result nvmlDeviceGetFieldValues(Device device, int count, FieldValue* fields) {
  for (int i = 0; i < count; ++i) {
    const bool known = fields[i].field == kNvlinkErrorFields[0] && fields[i].scope == 0;
    fields[i].result = known ? answer(device, "nvlink-errors", 0, &fields[i].value) : kNotSupported;
  }
  return kSuccess;
}

Result nvmlDeviceGetGpuFabricInfo(Device device, FabricInfo* fabric) {
  *fabric = {};
  answer(device, "fabric-cluster", 0, fabric->cluster.data());
  return answer(device, "fabric-state", kFabricCompleted, &fabric->state);
}

}  // extern "C"
