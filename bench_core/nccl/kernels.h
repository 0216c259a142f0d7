#pragma once

// All of Weft's device code is behind these launchers, in a shared library of its own. They queue
// work on the stream, whose device must be the current one.

#include <cuda_runtime_api.h>

#include "bench_core/sweep/pattern.h"

namespace weft::bench {

cudaError_t launch_fill(void* buffer, uint64_t count, const Pattern& pattern, cudaStream_t stream);

// Adds to `found`, in device memory. The buffer's first element has the index `base`.
cudaError_t launch_verify(const void* buffer, uint64_t count, const Pattern& pattern, uint64_t base,
                          Mismatches* found, cudaStream_t stream);

}  // namespace weft::bench
