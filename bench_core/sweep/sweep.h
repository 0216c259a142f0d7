#pragma once

#include "bench_core/sweep/backend.h"

namespace weft::bench {

// Runs a valid specification on a connected backend; see Session::run. Every measurement starts as
// a copy of `group`.
void run_sweep(Backend& backend, const v1::Measurement& group, const v1::SweepSpec& spec,
               const Observer& observer);

}  // namespace weft::bench
