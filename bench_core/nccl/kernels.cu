#include <algorithm>

#include "bench_core/nccl/kernels.h"

namespace weft::bench {
namespace {

constexpr unsigned kThreads = 256;
constexpr uint64_t kMaxThreadBlocks = 1024;

// Calls `visit(position, value)` for this thread's share of the elements. A thread block keeps the
// tile in shared memory, and takes one block of the pattern at a time.
template <typename Word, typename Visitor>
__device__ void for_each_element(uint64_t count, const Pattern& pattern, Visitor visit) {
  __shared__ Word tile[kTileElements];
  for (uint32_t slot = threadIdx.x; slot < kTileElements; slot += kThreads) {
    tile[slot] = static_cast<Word>(tile_value(pattern, slot));
  }
  __syncthreads();
  const uint64_t skew = pattern.first % kBlockElements;
  for (uint64_t block = blockIdx.x; block * kBlockElements < skew + count; block += gridDim.x) {
    const uint64_t start = block == 0 ? 0 : block * kBlockElements - skew;
    const uint64_t limit = (block + 1) * kBlockElements - skew;
    const auto length = static_cast<uint32_t>((limit < count ? limit : count) - start);
    const Word* values = tile + tile_slot(pattern, start);
#pragma unroll
    for (uint32_t turn = 0; turn < kBlockElements / kThreads; ++turn) {
      const uint32_t i = turn * kThreads + threadIdx.x;
      if (i < length) visit(start + i, values[i]);
    }
  }
}

template <typename Word>
__global__ void fill_kernel(Word* buffer, uint64_t count, Pattern pattern) {
  for_each_element<Word>(count, pattern,
                         [=](uint64_t position, Word value) { buffer[position] = value; });
}

template <typename Word>
__global__ void verify_kernel(const Word* __restrict__ buffer, uint64_t count, Pattern pattern,
                              uint64_t base, Mismatches* found) {
  unsigned long long wrong = 0;
  unsigned long long first = 0;
  for_each_element<Word>(count, pattern, [&](uint64_t position, Word value) {
    // A thread's positions only rise.
    if (buffer[position] != value && wrong++ == 0) first = base + position;
  });
  if (wrong == 0) return;
  atomicAdd(reinterpret_cast<unsigned long long*>(&found->count), wrong);
  atomicMin(reinterpret_cast<unsigned long long*>(&found->first), first);
}

unsigned thread_blocks(uint64_t count) {
  return static_cast<unsigned>(std::min(count / kBlockElements + 1, kMaxThreadBlocks));
}

// Not the <<<>>> syntax, whose errors can be read only together with older, handled ones.
template <typename... Arguments>
cudaError_t launch(void (*kernel)(Arguments...), uint64_t count, cudaStream_t stream,
                   Arguments... arguments) {
  if (count == 0) return cudaSuccess;
  void* pointers[] = {&arguments...};
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), dim3(thread_blocks(count)),
                          dim3(kThreads), pointers, 0, stream);
}

}  // namespace

cudaError_t launch_fill(void* buffer, uint64_t count, const Pattern& pattern, cudaStream_t stream) {
  return with_word(pattern.format.bytes, [&](auto word) {
    using Word = decltype(word);
    return launch(fill_kernel<Word>, count, stream, static_cast<Word*>(buffer), count, pattern);
  });
}

cudaError_t launch_verify(const void* buffer, uint64_t count, const Pattern& pattern, uint64_t base,
                          Mismatches* found, cudaStream_t stream) {
  return with_word(pattern.format.bytes, [&](auto word) {
    using Word = decltype(word);
    return launch(verify_kernel<Word>, count, stream, static_cast<const Word*>(buffer), count,
                  pattern, base, found);
  });
}

}  // namespace weft::bench
