#include "daemon/node/inspect/gpus.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <vector>

#include "daemon/node/inspect/nvml.h"

namespace weft::node {
namespace {

using nvml::Device;
using nvml::kSuccess;
using nvml::Result;

// A display server keeps a few MiB on every GPU, and is no job.
constexpr uint64_t kDisplayBytes = 64 << 20;

void* nvml_library() {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  return library;
}

// The arguments must have exactly the types that the function declares.
template <typename... Arguments>
Result call(const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<Result (*)(Arguments...)>(dlsym(nvml_library(), name));
  return function != nullptr ? function(arguments...) : nvml::kFunctionNotFound;
}

std::string explain(Result result) {
  auto* function =
      reinterpret_cast<const char* (*)(Result)>(dlsym(nvml_library(), "nvmlErrorString"));
  return function != nullptr ? function(result) : fmt::format("error {}", result);
}

template <typename... Subject>
std::string text(const char* name, Subject... subject) {
  std::array<char, nvml::kTextSize + 1> buffer{};
  return call(name, subject..., buffer.data(), nvml::kTextSize) == kSuccess ? buffer.data() : "";
}

template <typename Number = unsigned>
Number number(const char* name, Device device) {
  Number value = 0;
  return call(name, device, &value) == kSuccess ? value : 0;
}

Result add_processes(const std::string& kind, Device device, uint64_t least, GpuReading& gpu) {
  std::string name = fmt::format("nvmlDeviceGet{}RunningProcesses_v3", kind);
  if (dlsym(nvml_library(), name.c_str()) == nullptr) name.back() = '2';
  std::vector<nvml::ProcessInfo> processes;
  unsigned count = 32;
  Result result = nvml::kInsufficientSize;
  for (int attempt = 0; attempt < 4 && result == nvml::kInsufficientSize; ++attempt) {
    count *= 2;
    // Twice the room: some 535 drivers wrote longer records.
    processes.assign(size_t{count} * 2, {});
    result = call(name.c_str(), device, &count, processes.data());
  }
  for (unsigned i = 0; result == kSuccess && i < count; ++i) {
    if (processes[i].used_bytes >= least) gpu.add_processes(processes[i].pid);
  }
  return result;
}

Result add_memory(Device device, GpuReading& gpu) {
  nvml::Memory memory{};
  Result result = call("nvmlDeviceGetMemoryInfo_v2", device, &memory);
  if (result == nvml::kFunctionNotFound) {
    // Drivers this old do not count their own reserve as used.
    nvml::MemoryV1 old{};
    result = call("nvmlDeviceGetMemoryInfo", device, &old);
    memory.used = old.used;
  }
  if (result == kSuccess) gpu.set_used_bytes(memory.used);
  return result;
}

void add_use(Device device, GpuReading& gpu) {
  const Result processes = add_processes("Compute", device, 0, gpu);
  if (gpu.processes().empty()) add_processes("Graphics", device, kDisplayBytes, gpu);
  if (gpu.processes().empty()) add_processes("MPSCompute", device, 0, gpu);
  const Result memory = add_memory(device, gpu);
  // Either of the two is enough on a GPU that does not offer the other.
  for (const auto& [result, other] : {std::pair(processes, memory), std::pair(memory, processes)}) {
    if (result != kSuccess && (result != nvml::kNotSupported || other != kSuccess)) {
      gpu.set_unreadable(explain(result));
    }
  }
  gpu.set_pcie_generation(number("nvmlDeviceGetCurrPcieLinkGeneration", device));
  gpu.set_pcie_width(number("nvmlDeviceGetCurrPcieLinkWidth", device));
  unsigned long long events = 0;
  if (call("nvmlDeviceGetCurrentClocksEventReasons", device, &events) != kSuccess) {
    events = number<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons", device);
  }
  gpu.set_clock_events(events);
}

void add_counters(Device device, GpuReading& gpu) {
  auto& counters = *gpu.mutable_counters();
  counters["PCIe replays"] = number("nvmlDeviceGetPcieReplayCounter", device);
  std::vector<nvml::FieldValue> fields;
  for (unsigned link = 0; link < nvml::kMaxLinks; ++link) {
    for (const unsigned field : nvml::kNvlinkErrorFields) fields.push_back({field, link});
  }
  if (call("nvmlDeviceGetFieldValues", device, static_cast<int>(fields.size()), fields.data()) !=
      kSuccess) {
    return;
  }
  for (const auto& field : fields) {
    if (field.result != kSuccess) continue;
    counters["NVLink errors"] +=
        field.type == nvml::kUnsignedInt ? static_cast<uint32_t>(field.value) : field.value;
  }
}

void add_description(Device device, GpuReading& gpu) {
  gpu.set_model(text("nvmlDeviceGetName", device));
  nvml::PciInfo pci{};
  if (call("nvmlDeviceGetPciInfo_v3", device, &pci) == kSuccess) {
    gpu.set_pci_address(fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device));
  }
  unsigned mig = 0, pending = 0;
  gpu.set_mig(call("nvmlDeviceGetMigMode", device, &mig, &pending) == kSuccess && mig != 0);
  gpu.set_exclusive(number("nvmlDeviceGetComputeMode", device) != 0);
  for (unsigned link = 0; link < nvml::kMaxLinks; ++link) {
    unsigned up = 0;
    if (call("nvmlDeviceGetNvLinkState", device, link, &up) == kSuccess) {
      gpu.set_nvlinks(gpu.nvlinks() + (up != 0 ? 1 : 0));
    }
  }
  nvml::FabricInfo fabric{};
  if (call("nvmlDeviceGetGpuFabricInfo", device, &fabric) == kSuccess &&
      fabric.state != nvml::kFabricUnsupported) {
    const bool refused = fabric.status != kSuccess && fabric.status != nvml::kNotSupported;
    gpu.set_fabric_unready(fabric.state != nvml::kFabricCompleted || refused);
    gpu.set_multi_node_nvlink(fabric.cluster != decltype(fabric.cluster){});
  }
}

}  // namespace

Answer read_gpus(bool everything) {
  Answer answer;
  if (nvml_library() == nullptr) {
    answer.set_error("libnvidia-ml.so.1 cannot be loaded");
    return answer;
  }
  static const Result initialised = call("nvmlInit_v2");
  unsigned count = 0;
  const Result result =
      initialised == kSuccess ? call("nvmlDeviceGetCount_v2", &count) : initialised;
  if (result != kSuccess) {
    answer.set_error(explain(result));
    return answer;
  }
  if (everything) answer.set_version(text("nvmlSystemGetDriverVersion"));
  // Counters are slow to read, so a quick look takes those of one GPU, in turn.
  static unsigned turn = 0;
  ++turn;
  for (unsigned index = 0; index < count; ++index) {
    Device device = nullptr;
    const Result found = call("nvmlDeviceGetHandleByIndex_v2", index, &device);
    if (found == nvml::kNoPermission) continue;  // it belongs to another container
    const std::string uuid = found == kSuccess ? text("nvmlDeviceGetUUID", device) : "";
    if (uuid.empty()) {
      answer.set_lost_gpus(answer.lost_gpus() + 1);
      continue;
    }
    GpuReading& gpu = *answer.add_gpus();
    gpu.set_uuid(uuid);
    add_use(device, gpu);
    if (everything || index == turn % count) add_counters(device, gpu);
    if (everything) add_description(device, gpu);
  }
  return answer;
}

}  // namespace weft::node
