#pragma once

#include "bench_core/sweep/pattern.h"

namespace weft::bench {

void fill_host(void* buffer, uint64_t count, const Pattern& pattern);

// Adds to `found`, where the buffer's first element has the index `base`.
void verify_host(const void* buffer, uint64_t count, const Pattern& pattern, uint64_t base,
                 Mismatches& found);

}  // namespace weft::bench
