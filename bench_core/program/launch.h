#pragma once

// How weft-bench finds the processes that were started with it.

#include <filesystem>

#include "bench_core/sweep/backend.h"

namespace weft::bench {

// For starting NCCL processes by hand, where there is no MPI.
struct Rendezvous {
  std::filesystem::path folder;  // that all of them can write to; empty: none
  int process_rank = 0;
  int processes = 1;
};

// NCCL wherever NVIDIA's driver is present, even if it is broken.
v1::Backend default_backend();

World find_world(v1::Backend backend, const Rendezvous& rendezvous);

// On NCCL, the processes of a node take `gpus` devices each, in order.
Membership find_membership(v1::Backend backend, const World& world, int gpus);

}  // namespace weft::bench
