// The stand-in NCCL's entry points, with the checks that the real library makes or needs.

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <fstream>

#include "tests/standins/cuda/reference.h"
#include "tests/standins/cuda/transfer.h"

namespace weft::standin {
namespace {

constexpr double kDefaultLatencySeconds = 5e-6;
// Low, so that a probe's ladder ends at 256 KiB and costs little real time.
constexpr double kDefaultBytesPerSecond = 25e6;
constexpr int kFirstWithFp8 = 22400;

std::string last_error;
std::vector<ncclComm_t> communicators;
int group_depth = 0;
ncclResult_t group_error = ncclSuccess;
std::vector<std::pair<ncclComm_t, ncclComm_t*>> group_inits;
std::vector<Request> group_requests;

ncclResult_t fail(ncclResult_t result, const std::string& warning) {
  last_error = warning;
  if (group_depth > 0 && group_error == ncclSuccess) group_error = result;
  return result;
}

int version() { return static_cast<int>(read_node_number("nccl-version", NCCL_VERSION_CODE)); }

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void write_log() {
  const auto log = read_node_file("nccl-log");
  std::string path = variable("NCCL_DEBUG_FILE");
  if (!log || path.empty()) return;
  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, HOST_NAME_MAX);
  if (const size_t at = path.find("%h"); at != std::string::npos) path.replace(at, 2, host);
  if (const size_t at = path.find("%p"); at != std::string::npos) {
    path.replace(at, 2, std::to_string(getpid()));
  }
  std::ofstream(path) << *log;
}

ncclResult_t check_in(ncclComm& comm) {
  while (fault_of(comm.device).kind == "hang-init") usleep(100'000);
  const std::hash<std::string> hash;
  const std::string host = node_folder() + '\n' + variable("NCCL_HOSTID");
  comm.board = Board::open(comm.id);
  if (!comm.board || !comm.board->check_in(comm.rank, comm.ranks, hash(node_folder()),
                                           hash(host + visible_gpus()[comm.device]), version())) {
    return fail(ncclRemoteError, "connection refused: this unique id is not, or no longer, in use");
  }
  return ncclSuccess;
}

ncclResult_t meet(ncclComm& comm) {
  const Board& board = *comm.board;
  for (uint32_t seen = board.changes(); !board.everyone_checked_in(); seen = board.changes()) {
    board.await_change(seen);
  }
  Board::retire(comm.id);
  std::set<uint64_t> gpus;
  for (int rank = 0; rank < comm.ranks; ++rank) {
    const Seat& seat = board.seat(rank);
    if (!gpus.insert(seat.gpu).second) return fail(ncclInvalidUsage, "Duplicate GPU detected");
    if (seat.version != board.seat(0).version) {
      return fail(ncclInvalidUsage, "Mismatched NCCL version detected");
    }
    comm.across_nodes = comm.across_nodes || seat.node != board.seat(0).node;
  }
  comm.latency = read_node_number("latency", kDefaultLatencySeconds);
  comm.bandwidth = read_node_number("bandwidth", kDefaultBytesPerSecond);
  return ncclSuccess;
}

ncclResult_t initialise(const std::vector<std::pair<ncclComm_t, ncclComm_t*>>& inits) {
  if (!inits.empty()) write_log();
  ncclResult_t result = ncclSuccess;
  for (const auto& [comm, out] : inits) result = result != ncclSuccess ? result : check_in(*comm);
  for (const auto& [comm, out] : inits) result = result != ncclSuccess ? result : meet(*comm);
  for (const auto& [comm, out] : inits) {
    if (result != ncclSuccess) {
      delete comm;
    } else {
      *out = communicators.emplace_back(comm);
    }
  }
  return result;
}

ncclResult_t launch(const std::vector<Request>& requests) {
  const auto is_in_group = [&](ncclComm_t comm) {
    return std::ranges::count(requests, comm, &Request::comm) > 0;
  };
  for (ncclComm_t comm : communicators) {
    for (ncclComm_t sibling : communicators) {
      if (std::memcmp(&comm->id, &sibling->id, sizeof comm->id) == 0 && is_in_group(comm) &&
          !is_in_group(sibling)) {
        return fail(ncclInvalidUsage, "one thread's GPUs must be driven in one group");
      }
    }
  }
  std::map<ncclComm_t, std::vector<Request>> point_to_point;
  for (const Request& request : requests) {
    if (request.kind >= Kind::kSend) {
      point_to_point[request.comm].push_back(request);
    } else if (request.count > 0) {
      enqueue(request.stream, transfer({request}));
    }
  }
  for (const auto& [comm, list] : point_to_point) enqueue(list[0].stream, transfer(list));
  return ncclSuccess;
}

bool overlaps_wrongly(const Request& request) {
  const auto* send = static_cast<const std::byte*>(request.send);
  const auto* receive = static_cast<const std::byte*>(request.receive);
  const size_t own = request.comm->rank * request.count * width_of(request.type);
  if (request.send_bytes() == 0 || request.receive_bytes() == 0) return false;
  if (send + request.send_bytes() <= receive || receive + request.receive_bytes() <= send) {
    return false;
  }
  if (request.kind == Kind::kAllGather) return send != receive + own;
  return receive != send + (request.kind == Kind::kReduceScatter ? own : 0);
}

ncclResult_t submit(Request request) {
  ncclComm& comm = *request.comm;
  if (std::ranges::count(communicators, &comm) == 0) misuse("no such communicator");
  if (request.stream->device != comm.device) misuse("the stream is of another device");
  if (overlaps_wrongly(request)) misuse("buffers overlap, but not as an operation in place");
  if (request.kind >= Kind::kSend && group_depth == 0) misuse("a send or receive outside a group");
  if (width_of(request.type) == 0 || (request.type > ncclBfloat16 && version() < kFirstWithFp8)) {
    return fail(ncclInvalidArgument, "invalid type");
  }
  if (request.peer < 0 || request.peer >= comm.ranks)
    return fail(ncclInvalidArgument, "invalid root");
  if (request.type > ncclBfloat16 && read_node_number("sm", 90) < 90) {
    return fail(ncclInvalidArgument, "fp8 is reduced only from sm_90 on");
  }
  if (request.op >= ncclNumOps) {
    const auto scalar = comm.scalars.find(request.op);
    if (scalar == comm.scalars.end() || scalar->second.type != request.type) {
      return fail(ncclInvalidArgument, "the operator is of another communicator or type");
    }
    request.scalar = scalar->second;
  }
  ncclGroupStart();
  group_requests.push_back(request);
  return ncclGroupEnd();
}

ncclResult_t enroll(ncclComm_t comm, void* buffer, size_t size, void** handle) {
  if (find_device_memory(buffer, size, comm->device) == nullptr) {
    return fail(ncclInvalidArgument, "the buffer is not on the communicator's device");
  }
  comm->registered.insert(*handle = buffer);
  return ncclSuccess;
}

}  // namespace
}  // namespace weft::standin

using namespace weft::standin;

ncclResult_t ncclGetVersion(int* version) {
  *version = weft::standin::version();
  return ncclSuccess;
}

const char* ncclGetErrorString(ncclResult_t result) {
  return result == ncclRemoteError ? "remote process exited or there was a network error"
                                   : "invalid usage or argument";
}

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_error.c_str(); }

ncclResult_t ncclGetUniqueId(ncclUniqueId* uniqueId) {
  *uniqueId = Board::create();
  return ncclSuccess;
}

ncclResult_t ncclGroupStart() {
  ++group_depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  if (group_depth == 0) return fail(ncclInvalidUsage, "not in a group");
  if (--group_depth > 0) return ncclSuccess;
  const auto inits = std::exchange(group_inits, {});
  const auto requests = std::exchange(group_requests, {});
  if (group_error != ncclSuccess) return std::exchange(group_error, ncclSuccess);
  return inits.empty() ? launch(requests) : initialise(inits);
}

// Outside a group this waits for all ranks, as the real one does.
ncclResult_t ncclCommInitRank(ncclComm_t* comm, int nranks, ncclUniqueId commId, int rank) {
  if (rank < 0 || rank >= nranks || nranks > kMaxRanks)
    return fail(ncclInvalidArgument, "bad rank");
  ncclGroupStart();
  group_inits.emplace_back(new ncclComm{commId, rank, nranks, current_device()}, comm);
  return ncclGroupEnd();
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  if (live_graphs(comm->device) > 0) misuse("destroying a communicator hangs while a graph lives");
  if (!comm->registered.empty()) misuse("a buffer outlives its communicator");
  finish_all_streams();
  retire_fault(comm->device);
  std::erase(communicators, comm);
  delete comm;
  return ncclSuccess;
}

ncclResult_t ncclCommCount(ncclComm* const comm, int* count) {
  *count = comm->ranks;
  return ncclSuccess;
}

ncclResult_t ncclCommUserRank(ncclComm* const comm, int* rank) {
  *rank = comm->rank;
  return ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* asyncError) {
  *asyncError = comm->async_error;
  return ncclSuccess;
}

ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t* op, void* scalar, ncclDataType_t datatype,
                                      ncclScalarResidence_t residence, ncclComm_t comm) {
  static int next = ncclNumOps;
  Scalar& kept = comm->scalars[next] = {datatype};
  if (residence == ncclScalarDevice) {
    kept.on_device = scalar;
  } else {
    std::memcpy(&kept.value, scalar, width_of(datatype));
  }
  *op = static_cast<ncclRedOp_t>(next++);
  return ncclSuccess;
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t op, ncclComm_t comm) {
  if (comm->scalars.erase(op) == 0) misuse("no such operator");
  return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                           cudaStream_t stream) {
  return submit({Kind::kAllReduce, sendbuff, recvbuff, count, datatype, op, 0, comm, stream});
}

ncclResult_t ncclReduce(const void* sendbuff, void* recvbuff, size_t count, ncclDataType_t datatype,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return submit({Kind::kReduce, sendbuff, recvbuff, count, datatype, op, root, comm, stream});
}

ncclResult_t ncclBroadcast(const void* sendbuff, void* recvbuff, size_t count,
                           ncclDataType_t datatype, int root, ncclComm_t comm,
                           cudaStream_t stream) {
  return submit(
      {Kind::kBroadcast, sendbuff, recvbuff, count, datatype, ncclSum, root, comm, stream});
}

ncclResult_t ncclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount,
                           ncclDataType_t datatype, ncclComm_t comm, cudaStream_t stream) {
  return submit(
      {Kind::kAllGather, sendbuff, recvbuff, sendcount, datatype, ncclSum, 0, comm, stream});
}

ncclResult_t ncclReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount,
                               ncclDataType_t datatype, ncclRedOp_t op, ncclComm_t comm,
                               cudaStream_t stream) {
  return submit(
      {Kind::kReduceScatter, sendbuff, recvbuff, recvcount, datatype, op, 0, comm, stream});
}

ncclResult_t ncclSend(const void* sendbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit({Kind::kSend, sendbuff, nullptr, count, datatype, ncclSum, peer, comm, stream});
}

ncclResult_t ncclRecv(void* recvbuff, size_t count, ncclDataType_t datatype, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return submit({Kind::kRecv, nullptr, recvbuff, count, datatype, ncclSum, peer, comm, stream});
}

#if NCCL_VERSION_CODE >= 21900
ncclResult_t ncclMemAlloc(void** ptr, size_t size) {
  return cudaMalloc(ptr, size) == cudaSuccess ? ncclSuccess
                                              : fail(ncclUnhandledCudaError, "out of memory");
}

ncclResult_t ncclMemFree(void* ptr) {
  for (ncclComm_t comm : communicators) {
    if (comm->registered.contains(ptr)) misuse("freeing a buffer that is still registered");
  }
  cudaFree(ptr);
  return ncclSuccess;
}

ncclResult_t ncclCommRegister(ncclComm* const comm, void* buff, size_t size, void** handle) {
  return enroll(comm, buff, size, handle);
}

ncclResult_t ncclCommDeregister(ncclComm* const comm, void* handle) {
  if (comm->registered.erase(handle) == 0) misuse("no such registration");
  return ncclSuccess;
}
#endif

#if NCCL_VERSION_CODE >= 22700
ncclResult_t ncclCommWindowRegister(ncclComm_t comm, void* buff, size_t size, ncclWindow_t* win,
                                    int winFlags) {
  if (winFlags != NCCL_WIN_COLL_SYMMETRIC) return fail(ncclInvalidArgument, "unknown flags");
  return enroll(comm, buff, size, reinterpret_cast<void**>(win));
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t comm, ncclWindow_t win) {
  return ncclCommDeregister(comm, win);
}
#endif
