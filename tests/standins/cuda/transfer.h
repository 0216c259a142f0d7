#pragma once

// How the stand-in NCCL moves data, and how long it says that took.

#include <map>
#include <set>

#include "tests/standins/cuda/board.h"
#include "tests/standins/cuda/runtime.h"

namespace weft::standin {

struct Scalar {
  ncclDataType_t type;
  uint64_t value;
  const void* on_device;  // if set, it is read when the operation runs
};

}  // namespace weft::standin

struct ncclComm {
  ncclUniqueId id;
  int rank;
  int ranks;
  int device;
  std::unique_ptr<weft::standin::Board> board;
  bool across_nodes = false;
  double latency = 0;
  double bandwidth = 0;
  uint64_t steps = 0;
  ncclResult_t async_error = ncclSuccess;
  std::map<int, weft::standin::Scalar> scalars;  // by operator
  std::set<void*> registered;
};

namespace weft::standin {

enum class Kind : uint8_t {
  kAllReduce,
  kReduce,
  kBroadcast,
  kAllGather,
  kReduceScatter,
  kSend,
  kRecv
};

struct Request {
  Kind kind;
  const void* send;
  void* receive;
  size_t count;
  ncclDataType_t type;
  ncclRedOp_t op;
  int peer;  // or the root
  ncclComm_t comm;
  cudaStream_t stream;
  std::optional<Scalar> scalar;

  size_t send_bytes() const;
  size_t receive_bytes() const;
};

// One step of the communicator, in which every rank must take part: a single collective, or all
// sends and receives of one group.
Task transfer(std::vector<Request> requests);

}  // namespace weft::standin
