#pragma once

// The arithmetic that MPI lacks: narrow floats, user-defined operations, and scaling.

#include <cstddef>

#include "bench_core/sweep/pattern.h"

namespace weft::bench {

// total[i] = total[i] op in[i], where averages and pre-multiplied sums add.
void combine(NumberFormat format, Rule rule, const void* in, void* total, size_t count);

// out[i] = in[i] x factor, which must be representable in the format.
void multiply(NumberFormat format, double factor, const void* in, void* out, size_t count);

// For integers, rounding toward zero.
void divide(NumberFormat format, int divisor, void* values, size_t count);

}  // namespace weft::bench
