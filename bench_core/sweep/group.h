#pragma once

#include <functional>
#include <string>
#include <vector>

#include "weft/v1/sweep.pb.h"

namespace weft::bench {

// Gives every process of a group the bytes of each, in process order.
using AllGather = std::function<std::vector<std::string>(const std::string& mine)>;

// This process's place in a group that a controller ordered.
struct Membership {
  v1::Backend backend = v1::BACKEND_UNSPECIFIED;
  int process_rank = 0;
  std::vector<std::string> nodes;  // one name per process
  std::vector<int> devices;        // NCCL: this process's CUDA ordinals, one rank each
  AllGather all_gather;            // NCCL: carries the unique id; MPI starts through PMIx
};

}  // namespace weft::bench
