#include "bench_core/nccl/collectives.h"

#include <fmt/core.h>

#include "bench_core/sweep/uneven.h"

namespace weft::bench {
namespace {

constexpr int kFirstNcclWithFp8 = 22400;

ncclDataType_t nccl_type(const Operation& operation) {
  // Headers before 2.24 lack the names of the fp8 types.
  const auto fp8 = [&](int number) {
    if (operation.rule == Rule::kCopy) return ncclUint8;
    if (nccl_version() < kFirstNcclWithFp8) throw Unsupported("fp8 needs NCCL 2.24 or later");
    return static_cast<ncclDataType_t>(number);
  };
  switch (operation.datatype) {
    case v1::DATATYPE_FLOAT16:
      return ncclFloat16;
    case v1::DATATYPE_BFLOAT16:
      return ncclBfloat16;
    case v1::DATATYPE_FLOAT32:
      return ncclFloat32;
    case v1::DATATYPE_FLOAT64:
      return ncclFloat64;
    case v1::DATATYPE_INT8:
      return ncclInt8;
    case v1::DATATYPE_UINT8:
      return ncclUint8;
    case v1::DATATYPE_INT32:
      return ncclInt32;
    case v1::DATATYPE_UINT32:
      return ncclUint32;
    case v1::DATATYPE_INT64:
      return ncclInt64;
    case v1::DATATYPE_UINT64:
      return ncclUint64;
    case v1::DATATYPE_FP8_E4M3:
      return fp8(10);
    case v1::DATATYPE_FP8_E5M2:
      return fp8(11);
    default:
      throw Unsupported("NCCL has no such type");
  }
}

ncclRedOp_t nccl_op(Rule rule) {
  if (rule == Rule::kProd) return ncclProd;
  if (rule == Rule::kMax) return ncclMax;
  if (rule == Rule::kMin) return ncclMin;
  return rule == Rule::kAvg ? ncclAvg : ncclSum;
}

bool is_exchange(v1::Collective collective) {
  return collective == v1::COLLECTIVE_ALLTOALL || collective == v1::COLLECTIVE_ALLTOALLV ||
         collective == v1::COLLECTIVE_SENDRECV;
}

}  // namespace

NcclCall::NcclCall(const Team& team, const Operation& operation)
    : team_(team),
      operation_(operation),
      type_(nccl_type(operation)),
      staged_(operation.in_place && is_exchange(operation.collective)) {
  auto operands = operation.operands.begin();
  for (const Gpu& gpu : team.gpus()) {
    auto [input, result] = *operands++;
    if (staged_) input.side = kSend;
    ranks_.push_back({gpu, gpu.locate(input, operation.format),
                      gpu.locate(result, operation.format), nccl_op(operation.rule)});
    if (operation.rule == Rule::kMulSum) make_premultiplied_sum(ranks_.back());
  }
}

NcclCall::~NcclCall() {
  for (const Rank& rank : ranks_) {
    if (rank.owns_op) ncclRedOpDestroy(rank.op, rank.gpu.communicator.get());
  }
}

void NcclCall::make_premultiplied_sum(Rank& rank) const {
  const Gpu& gpu = rank.gpu;
  uint64_t scalar = encode_integer(operation_.format, mulsum_scalar(gpu.rank));
  const bool on_device = operation_.scalar_on_device;
  gpu.select();
  if (on_device) gpu.upload(gpu.scalar.get(), &scalar, sizeof scalar);
  check_nccl(ncclRedOpCreatePreMulSum(&rank.op, on_device ? gpu.scalar.get() : &scalar, type_,
                                      on_device ? ncclScalarDevice : ncclScalarHostImmediate,
                                      gpu.communicator.get()),
             "ncclRedOpCreatePreMulSum");
  rank.owns_op = true;
}

void NcclCall::queue(uint32_t times) const {
  for (const Rank& rank : ranks_) {
    if (!staged_ || operation_.bytes == 0) break;
    rank.gpu.select();
    check_cuda(cudaMemcpyAsync(rank.input, rank.result, operation_.bytes, cudaMemcpyDeviceToDevice,
                               rank.gpu.stream.get()),
               "cudaMemcpyAsync");
  }
  auto rank = ranks_.begin();
  const ncclResult_t result = team_.together([&](const Gpu& /*gpu*/) {
    ncclResult_t issued = ncclSuccess;
    for (uint32_t i = 0; i < times && issued == ncclSuccess; ++i) issued = issue(*rank);
    ++rank;
    return issued;
  });
  // Such as fp8 before sm_90. NCCL judges by the whole communicator, so all ranks hear the same.
  if (result == ncclInvalidArgument) {
    // For fp8's average and pre-multiplied sum on one rank, it leaves no reason.
    if (team_.ranks() == 1) throw Unsupported("NCCL cannot do this on one rank or on this GPU");
    throw Unsupported(fmt::format("NCCL refuses it: {}", ncclGetLastError(nullptr)));
  }
  check_nccl(result, "the collective");
}

ncclResult_t NcclCall::issue(const Rank& rank) const {
  const size_t count = operation_.count;
  ncclComm_t comm = rank.gpu.communicator.get();
  cudaStream_t stream = rank.gpu.stream.get();
  switch (operation_.collective) {
    case v1::COLLECTIVE_ALL_REDUCE:
      return ncclAllReduce(rank.input, rank.result, count, type_, rank.op, comm, stream);
    case v1::COLLECTIVE_REDUCE:
      return ncclReduce(rank.input, rank.result, count, type_, rank.op, operation_.root, comm,
                        stream);
    case v1::COLLECTIVE_BROADCAST:
      return ncclBroadcast(rank.input, rank.result, count, type_, operation_.root, comm, stream);
    case v1::COLLECTIVE_ALL_GATHER:
      return ncclAllGather(rank.input, rank.result, count, type_, comm, stream);
    case v1::COLLECTIVE_REDUCE_SCATTER:
      return ncclReduceScatter(rank.input, rank.result, count, type_, rank.op, comm, stream);
    default:
      return exchange(rank);
  }
}

// The collectives that are sends and receives, as NCCL's own (from 2.28) are too.
ncclResult_t NcclCall::exchange(const Rank& rank) const {
  const Gpu& gpu = rank.gpu;
  const size_t count = operation_.count;
  const size_t width = operation_.format.bytes;
  const int ranks = team_.ranks();
  const int root = operation_.root;
  ncclResult_t result = ncclSuccess;
  const auto send = [&](int peer, size_t start, size_t elements) {
    if (result != ncclSuccess) return;
    result = ncclSend(rank.input + start * width, elements, type_, peer, gpu.communicator.get(),
                      gpu.stream.get());
  };
  const auto receive = [&](int peer, size_t start, size_t elements) {
    if (result != ncclSuccess) return;
    result = ncclRecv(rank.result + start * width, elements, type_, peer, gpu.communicator.get(),
                      gpu.stream.get());
  };
  const UnevenShares shares(count, ranks);
  switch (operation_.collective) {
    case v1::COLLECTIVE_GATHER:
      send(root, 0, count);
      for (int peer = 0; gpu.rank == root && peer < ranks; ++peer)
        receive(peer, peer * count, count);
      return result;
    case v1::COLLECTIVE_SCATTER:
      for (int peer = 0; gpu.rank == root && peer < ranks; ++peer) send(peer, peer * count, count);
      receive(root, 0, count);
      return result;
    case v1::COLLECTIVE_ALLTOALL:
      for (int peer = 0; peer < ranks; ++peer) {
        send(peer, peer * count, count);
        receive(peer, peer * count, count);
      }
      return result;
    case v1::COLLECTIVE_ALLTOALLV:
      for (int peer = 0; peer < ranks; ++peer) {
        send(peer, shares.offset(gpu.rank, peer), shares.count(gpu.rank, peer));
        receive(peer, shares.offset(gpu.rank, peer), shares.count(gpu.rank, peer));
      }
      return result;
    case v1::COLLECTIVE_SENDRECV:
      send((gpu.rank + 1) % ranks, 0, count);
      receive((gpu.rank + ranks - 1) % ranks, 0, count);
      return result;
    default:
      return ncclInvalidArgument;
  }
}

}  // namespace weft::bench
