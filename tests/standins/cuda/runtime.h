#pragma once

// What the stand-in CUDA runtime offers to the other stand-ins. Like the backend, it is used by one
// thread at a time.

#include <cuda_runtime_api.h>

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tests/standins/cuda/node.h"

namespace weft::standin {

// Work on a stream. It advances the stream's clock by its modelled duration and returns true, or
// returns false to be tried again; with `may_sleep`, only after waiting a little for its peers.
using Task = std::function<bool(double& clock, bool may_sleep)>;

}  // namespace weft::standin

struct CUgraph_st {
  int device;
  std::vector<weft::standin::Task> tasks;
};

struct CUstream_st {
  int device;
  double clock = 0;  // modelled seconds
  std::deque<weft::standin::Task> tasks;
  std::unique_ptr<CUgraph_st> capture;
};

namespace weft::standin {

int current_device();

// Nothing runs until somebody waits.
void enqueue(cudaStream_t stream, Task task);
void finish_all_streams();

// Where the host can reach the memory of `device`, whose own addresses fault. Null unless all of
// it lies in one allocation of that device.
std::byte* find_device_memory(const void* address, size_t bytes, int device);
// The same, for work that is running and would crash.
std::byte* device_memory(const void* address, size_t bytes, int device);

// Graphs that have not been destroyed.
int live_graphs(int device);

}  // namespace weft::standin
