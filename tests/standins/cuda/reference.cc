#include "tests/standins/cuda/reference.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <cstdint>

namespace weft::standin {
namespace {

// Calls `visit(stored, computed)` with a value of the type and one of the type it is computed in.
template <typename Visitor>
void with_type(ncclDataType_t type, Visitor visit) {
  const int number = type;  // the header may be too old to name fp8
  if (number == ncclInt8) visit(int8_t{}, int8_t{});
  if (number == ncclUint8) visit(uint8_t{}, uint8_t{});
  if (number == ncclInt32) visit(int32_t{}, int32_t{});
  if (number == ncclUint32) visit(uint32_t{}, uint32_t{});
  if (number == ncclInt64) visit(int64_t{}, int64_t{});
  if (number == ncclUint64) visit(uint64_t{}, uint64_t{});
  if (number == ncclFloat16) visit(__half{}, float{});
  if (number == ncclFloat32) visit(float{}, float{});
  if (number == ncclFloat64) visit(double{}, double{});
  if (number == ncclBfloat16) visit(__nv_bfloat16{}, float{});
  if (number == 10) visit(__nv_fp8_e4m3{}, float{});
  if (number == 11) visit(__nv_fp8_e5m2{}, float{});
}

template <typename Stored, typename Computed>
[[gnu::noinline]] Stored apply(ncclRedOp_t op, Stored left, Stored right) {
  const auto a = static_cast<Computed>(left);
  const auto b = static_cast<Computed>(right);
  if (op == ncclMax) return a > b ? left : right;
  if (op == ncclMin) return a < b ? left : right;
  return static_cast<Stored>(op == ncclProd ? a * b : a + b);
}

template <typename Stored, typename Computed>
void accumulate(ncclRedOp_t op, const Stored* input, Stored* total, size_t count) {
  if constexpr (std::is_same_v<Stored, float>) {
    // The daemon's tests run thousands of these.
    if (op == ncclSum) {
      for (size_t i = 0; i < count; ++i) total[i] += input[i];
      return;
    }
  }
  for (size_t i = 0; i < count; ++i) total[i] = apply<Stored, Computed>(op, total[i], input[i]);
}

}  // namespace

size_t width_of(ncclDataType_t type) {
  size_t width = 0;
  with_type(type, [&](auto stored, auto) { width = sizeof stored; });
  return width;
}

void premultiply(ncclDataType_t type, const void* scalar, void* values, size_t count) {
  with_type(type, [&]<typename Stored, typename Computed>(Stored, Computed) {
    const Stored factor = *static_cast<const Stored*>(scalar);
    for (Stored& value : std::span(static_cast<Stored*>(values), count)) {
      value = apply<Stored, Computed>(ncclProd, value, factor);
    }
  });
}

void reduce(ncclDataType_t type, ncclRedOp_t op, std::span<const std::byte* const> inputs,
            void* result, size_t count) {
  with_type(type, [&]<typename Stored, typename Computed>(Stored, Computed) {
    auto* total = static_cast<Stored*>(result);
    const auto input = [&](size_t rank) { return reinterpret_cast<const Stored*>(inputs[rank]); };
    const size_t ranks = inputs.size();
    // Floats are averaged by scaling each input with a rounded 1/n, and integers by dividing last.
    if constexpr (!std::is_integral_v<Stored>) {
      if (op == ncclAvg) {
        const auto share =
            static_cast<Stored>(static_cast<Computed>(1.0 / static_cast<double>(ranks)));
        for (size_t i = 0; i < count; ++i) {
          total[i] = Stored{};
          for (size_t rank = 0; rank < ranks; ++rank) {
            total[i] = apply<Stored, Computed>(
                ncclSum, total[i], apply<Stored, Computed>(ncclProd, input(rank)[i], share));
          }
        }
        return;
      }
    }
    std::copy_n(input(0), count, total);
    for (size_t rank = 1; rank < ranks; ++rank) {
      accumulate<Stored, Computed>(op, input(rank), total, count);
    }
    for (size_t i = 0; op == ncclAvg && i < count; ++i) {
      total[i] =
          static_cast<Stored>(static_cast<Computed>(total[i]) / static_cast<Computed>(ranks));
    }
  });
}

}  // namespace weft::standin
