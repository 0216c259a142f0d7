#pragma once

#include "bench_core/nccl/team.h"

namespace weft::bench {

// Backend::time, with events on each GPU's stream.
std::vector<std::vector<double>> time_on_gpus(const Team& team, const Operation& operation,
                                              const Batch& batch);

}  // namespace weft::bench
