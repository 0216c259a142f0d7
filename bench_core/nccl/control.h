#pragma once

#include "bench_core/nccl/team.h"

namespace weft::bench {

// Times a copy and a GEMM on each GPU, which tells a slow GPU from a slow link.
std::vector<GpuSpeed> control_gpus(const Team& team);

}  // namespace weft::bench
