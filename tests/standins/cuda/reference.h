#pragma once

// NCCL's arithmetic, with CUDA's own narrow floats and nothing of Weft's, so that it is an
// independent reference for the data patterns.

#include <nccl.h>

#include <cstddef>
#include <span>

namespace weft::standin {

// 0 for a type that does not exist.
size_t width_of(ncclDataType_t type);

// Multiplies each value by a scalar of the same type.
void premultiply(ncclDataType_t type, const void* scalar, void* values, size_t count);

// Reduces one input per rank, in order, rounding to the type after every step.
void reduce(ncclDataType_t type, ncclRedOp_t op, std::span<const std::byte* const> inputs,
            void* result, size_t count);

}  // namespace weft::standin
