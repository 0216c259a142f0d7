#include "bench_core/nccl/timing.h"

#include "bench_core/nccl/collectives.h"

namespace weft::bench {
namespace {

// Everything that may synchronise the device comes before the first operation is queued, since a
// queued collective can be waiting for another GPU of this same thread.
void prepare(const Team& team, const Batch& batch) {
  for (Gpu& gpu : team.gpus()) {
    gpu.select();
    while (gpu.events.size() < 2 * size_t{batch.samples}) gpu.events.push_back(make_event());
    if (!batch.cold || gpu.junk) continue;
    int cache = 0;
    check_cuda(cudaDeviceGetAttribute(&cache, cudaDevAttrL2CacheSize, gpu.device),
               "cudaDeviceGetAttribute");
    gpu.junk_bytes = 2 * static_cast<size_t>(cache);
    gpu.junk = make_device_memory(gpu.junk_bytes);
  }
}

void record(const Team& team, size_t event) {
  for (const Gpu& gpu : team.gpus()) {
    gpu.select();
    check_cuda(cudaEventRecord(gpu.events[event].get(), gpu.stream.get()), "cudaEventRecord");
  }
}

void evict_caches(const Team& team) {
  for (const Gpu& gpu : team.gpus()) {
    gpu.select();
    check_cuda(cudaMemsetAsync(gpu.junk.get(), 0, gpu.junk_bytes, gpu.stream.get()),
               "cudaMemsetAsync");
  }
}

void iterate(const Team& team, const NcclCall& call, const Batch& batch) {
  for (uint32_t i = 0; i < batch.iterations; ++i) {
    call.queue(batch.aggregated);
    if (batch.blocking == v1::BLOCKING_BARRIER) team.queue_barrier();
    if (batch.blocking == v1::BLOCKING_BARRIER || batch.blocking == v1::BLOCKING_WAIT) {
      team.wait(true);
    }
  }
}

// One sample as a CUDA graph per GPU.
std::vector<GraphExec> capture(const Team& team, const NcclCall& call, const Batch& batch) {
  for (const Gpu& gpu : team.gpus()) {
    gpu.select();
    // Thread-local, because NCCL's own threads go on calling CUDA.
    check_cuda(cudaStreamBeginCapture(gpu.stream.get(), cudaStreamCaptureModeThreadLocal),
               "cudaStreamBeginCapture");
  }
  iterate(team, call, batch);
  std::vector<Graph> graphs;
  for (const Gpu& gpu : team.gpus()) {
    cudaGraph_t graph = nullptr;
    gpu.select();
    check_cuda(cudaStreamEndCapture(gpu.stream.get(), &graph), "cudaStreamEndCapture");
    graphs.emplace_back(graph);
  }
  std::vector<GraphExec> launchable;
  for (const Gpu& gpu : team.gpus()) {
    cudaGraphExec_t exec = nullptr;
    gpu.select();
    check_cuda(cudaGraphInstantiateWithFlags(&exec, graphs[launchable.size()].get(), 0),
               "cudaGraphInstantiate");
    launchable.emplace_back(exec);
    check_cuda(cudaGraphUpload(exec, gpu.stream.get()), "cudaGraphUpload");
  }
  team.wait();
  return launchable;
}

void launch_graphs(const Team& team, const std::vector<GraphExec>& graphs) {
  auto graph = graphs.begin();
  for (const Gpu& gpu : team.gpus()) {
    gpu.select();
    check_cuda(cudaGraphLaunch(graph++->get(), gpu.stream.get()), "cudaGraphLaunch");
  }
}

}  // namespace

std::vector<std::vector<double>> time_on_gpus(const Team& team, const Operation& operation,
                                              const Batch& batch) {
  prepare(team, batch);
  const NcclCall call(team, operation);
  const std::vector<GraphExec> graphs =
      batch.graph ? capture(team, call, batch) : std::vector<GraphExec>();

  // Back to back, the event that ends one sample also starts the next.
  const size_t stride = batch.isolated() ? 2 : 1;
  for (size_t sample = 0; sample < batch.samples; ++sample) {
    if (sample == 0 || batch.isolated()) {
      if (batch.cold) evict_caches(team);
      team.queue_barrier();
      if (batch.blocking == v1::BLOCKING_UNTIMED_BARRIER) team.wait(true);
      record(team, stride * sample);
    }
    batch.graph ? launch_graphs(team, graphs) : iterate(team, call, batch);
    record(team, stride * sample + 1);
  }
  team.wait();

  std::vector<std::vector<double>> seconds;
  for (const Gpu& gpu : team.gpus()) {
    gpu.select();
    std::vector<double>& samples = seconds.emplace_back(batch.samples);
    for (size_t i = 0; i < batch.samples; ++i) {
      samples[i] = seconds_between(gpu.events[stride * i], gpu.events[stride * i + 1]);
    }
  }
  return seconds;
}

}  // namespace weft::bench
