// The stand-in CUDA runtime: devices, streams, events and graphs.

#include <algorithm>
#include <cstdio>
#include <map>

#include "tests/standins/cuda/runtime.h"

struct CUevent_st {
  int device;
  std::shared_ptr<std::optional<double>> time;  // null until recorded, and empty until reached
};

struct CUgraphExec_st : CUgraph_st {};

namespace weft::standin {
namespace {

thread_local int selected_device = 0;
std::vector<cudaStream_t> streams;
std::map<int, int> graphs_by_device;

bool step(cudaStream_t stream, bool may_sleep) {
  if (stream->tasks.empty() || !stream->tasks.front()(stream->clock, may_sleep)) return false;
  stream->tasks.pop_front();
  return true;
}

// A collective on one stream can be waiting for another of this process, so all advance together.
void advance() {
  for (int idle_passes = 0; idle_passes < 2;) {
    ++idle_passes;
    for (cudaStream_t stream : streams) {
      while (step(stream, false)) idle_passes = 0;
    }
  }
}

bool is_device(int device) { return device >= 0 && device < std::ssize(visible_gpus()); }

}  // namespace

int current_device() { return selected_device; }
int live_graphs(int device) { return graphs_by_device[device]; }

void enqueue(cudaStream_t stream, Task task) {
  if (std::ranges::count(streams, stream) == 0) misuse("work on a stream that does not exist");
  if (stream->capture) {
    stream->capture->tasks.push_back(std::move(task));
  } else {
    stream->tasks.push_back(std::move(task));
  }
}

void finish_all_streams() {
  for (cudaStream_t stream : streams) {
    if (stream->capture) misuse("the device was synchronised during a capture");
    while (cudaStreamQuery(stream) == cudaErrorNotReady) {
    }
  }
}

}  // namespace weft::standin

using namespace weft::standin;

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorNoDevice) return "no CUDA-capable device is detected";
  if (error == cudaErrorMemoryAllocation) return "out of memory";
  static thread_local char text[32];
  std::snprintf(text, sizeof text, "stand-in error %d", error);
  return text;
}

cudaError_t cudaDriverGetVersion(int* driverVersion) {
  *driverVersion = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (visible_gpus().empty()) return cudaErrorNoDevice;
  *count = static_cast<int>(visible_gpus().size());
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (!is_device(device)) return cudaErrorInvalidDevice;
  selected_device = device;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* prop, int device) {
  if (!is_device(device)) return cudaErrorInvalidDevice;
  *prop = {.name = "Stand-in GPU"};
  prop->pciBusID = 0x10 + device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attr, int device) {
  if (!is_device(device) || attr != cudaDevAttrL2CacheSize) return cudaErrorInvalidValue;
  *value = 4096;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned /*flags*/) {
  *pStream = streams.emplace_back(new CUstream_st{selected_device});
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  std::erase(streams, stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  if (stream->capture) return cudaErrorStreamCaptureUnsupported;
  advance();
  while (step(stream, true)) advance();
  return stream->tasks.empty() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st{selected_device};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (event->device != stream->device) return cudaErrorInvalidResourceHandle;
  if (stream->capture) misuse("an event recorded in a graph has no time");
  event->time = std::make_shared<std::optional<double>>();
  enqueue(stream, [time = event->time](double& clock, bool) {
    *time = clock;
    return true;
  });
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  if (!start->time || !end->time || start->device != end->device) {
    return cudaErrorInvalidResourceHandle;
  }
  if (!*start->time || !*end->time) return cudaErrorNotReady;
  *ms = static_cast<float>((**end->time - **start->time) * 1e3);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (stream->capture) return cudaErrorIllegalState;
  stream->capture = std::make_unique<CUgraph_st>(CUgraph_st{stream->device});
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  if (!stream->capture) return cudaErrorIllegalState;
  ++graphs_by_device[stream->device];
  *pGraph = stream->capture.release();
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  --graphs_by_device[graph->device];
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  ++graphs_by_device[graph->device];
  *pGraphExec = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  --graphs_by_device[graphExec->device];
  delete graphExec;
  return cudaSuccess;
}

cudaError_t cudaGraphUpload(cudaGraphExec_t graphExec, cudaStream_t stream) {
  return graphExec->device == stream->device ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  if (graphExec->device != stream->device) return cudaErrorInvalidValue;
  for (const Task& task : graphExec->tasks) enqueue(stream, task);
  return cudaSuccess;
}
