#include "tests/standins/cuda/transfer.h"

#include <algorithm>
#include <cstring>

#include "tests/standins/cuda/reference.h"

namespace weft::standin {
namespace {

struct Envelope {
  int64_t peer;
  uint64_t bytes;
};

size_t padded(size_t bytes) { return (bytes + 15) / 16 * 16; }

class Transfer {
 public:
  explicit Transfer(std::vector<Request> requests)
      : requests_(std::move(requests)), comm_(*requests_[0].comm), board_(*comm_.board) {}

  bool operator()(double& clock, bool may_sleep) {
    const uint32_t seen = board_.changes();
    if (!step_) {
      // Weft's bookkeeping is in int64. Sparing it makes a fault show in the measurement.
      if (requests_[0].type != ncclInt64) fault_ = fault_of(comm_.device);
      if (has_fault("error")) comm_.async_error = ncclRemoteError;
      if (!has_fault("hang") && !has_fault("error")) post(clock);
    }
    if (!step_ || !board_.complete(*step_)) {
      if (may_sleep) board_.await_change(seen);
      if (!step_ || !board_.complete(*step_)) return false;
    }
    clock = end_time();
    if (is_collective()) {
      collect(requests_[0]);
    } else {
      deliver();
    }
    return true;
  }

 private:
  bool is_collective() const { return requests_[0].kind < Kind::kSend; }

  bool has_fault(const std::string& kind) const {
    return fault_.kind == kind || fault_.kind == kind + (comm_.across_nodes ? "-net" : "-local") ||
           (!comm_.across_nodes && comm_.ranks > 2 && fault_.kind == kind + "-ring");
  }

  uint64_t collective_traffic(const Request& request) const {
    const uint64_t n = comm_.ranks;
    const uint64_t bytes = request.count * width_of(request.type);
    if (request.kind == Kind::kAllReduce) return 2 * bytes * (n - 1) / n;
    if (request.kind == Kind::kReduce || request.kind == Kind::kBroadcast) return n > 1 ? bytes : 0;
    return bytes * (n - 1);
  }

  void post(double clock) {
    step_ = comm_.steps++;
    Post& post = board_.post(comm_.rank, *step_);
    post = {.clock = clock,
            .bandwidth = comm_.bandwidth * fault_.share(comm_.across_nodes ? "slow-net" : "slow")};
    uint64_t received = 0;
    for (const Request& request : requests_) {
      const size_t bytes = request.send_bytes();
      if (post.bytes + sizeof(Envelope) + padded(bytes) > Board::kMaxPostBytes) {
        misuse("more than the stand-in's 1 GiB in one step");
      }
      std::byte* out = board_.data(comm_.rank, *step_) + post.bytes;
      const size_t over_link =
          request.peer == comm_.rank ? 0 : request.count * width_of(request.type);
      if (request.kind == Kind::kRecv) {
        received += over_link;
        continue;
      }
      if (request.kind == Kind::kSend) {
        new (out) Envelope{request.peer, bytes};
        out += sizeof(Envelope);
        post.bytes += sizeof(Envelope) + padded(bytes);
        post.traffic += over_link;
      } else {
        const int op = request.scalar ? ncclNumOps : request.op;
        post.signature = 1 + static_cast<int>(request.kind) + (request.type << 4) + (op << 8) +
                         (request.peer << 12) + (request.count << 20);
        post.traffic = collective_traffic(request);
      }
      if (bytes > 0) std::memcpy(out, device_memory(request.send, bytes, comm_.device), bytes);
      if (request.scalar) scale(request, out);
    }
    post.traffic = std::max(post.traffic, received);
    board_.publish(comm_.rank, *step_);
  }

  void scale(const Request& request, std::byte* values) const {
    const size_t width = width_of(request.type);
    const void* scalar = &request.scalar->value;
    if (request.scalar->on_device != nullptr) {
      scalar = device_memory(request.scalar->on_device, width, comm_.device);
    }
    premultiply(request.type, scalar, values, request.send_bytes() / width);
  }

  // The step starts when the last rank arrives, and the slowest sets its pace.
  double end_time() const {
    double start = 0;
    double duration = 0;
    for (int rank = 0; rank < comm_.ranks; ++rank) {
      const Post& post = board_.post(rank, *step_);
      if (post.signature != board_.post(comm_.rank, *step_).signature) {
        misuse("the ranks of a communicator called different operations");
      }
      start = std::max(start, post.clock);
      duration = std::max(duration, static_cast<double>(post.traffic) / post.bandwidth);
    }
    return start + comm_.latency + duration;
  }

  void collect(const Request& request) {
    const size_t bytes = request.receive_bytes();
    if (bytes == 0 || has_fault("stale")) return;
    std::byte* result = device_memory(request.receive, bytes, comm_.device);
    const size_t part = request.count * width_of(request.type);
    std::vector<const std::byte*> inputs(comm_.ranks);
    for (int rank = 0; rank < comm_.ranks; ++rank) {
      inputs[rank] = board_.data(rank, *step_);
      if (request.kind == Kind::kReduceScatter) inputs[rank] += comm_.rank * part;
      if (request.kind == Kind::kAllGather) std::memcpy(result + rank * part, inputs[rank], part);
    }
    if (request.kind == Kind::kBroadcast) {
      std::memcpy(result, inputs[request.peer], bytes);
    } else if (request.kind != Kind::kAllGather) {
      reduce(request.type, request.scalar ? ncclSum : request.op, inputs, result, request.count);
    }
    corrupt(result, bytes);
  }

  // Receives match a peer's sends in order, and the two must agree in size.
  void deliver() {
    for (int peer = 0; peer < comm_.ranks; ++peer) {
      const auto is_from_peer = [&](const Request& request) {
        return request.kind == Kind::kRecv && request.peer == peer;
      };
      auto next = std::ranges::find_if(requests_, is_from_peer);
      const std::byte* at = board_.data(peer, *step_);
      for (const std::byte* end = at + board_.post(peer, *step_).bytes; at < end;) {
        const auto& envelope = *reinterpret_cast<const Envelope*>(at);
        const std::byte* contents = at + sizeof envelope;
        at = contents + padded(envelope.bytes);
        if (envelope.peer != comm_.rank) continue;
        if (next == requests_.end() || next->receive_bytes() != envelope.bytes) {
          misuse("a send has no receive of its size");
        }
        if (envelope.bytes > 0) {
          std::byte* result = device_memory(next->receive, envelope.bytes, comm_.device);
          std::memcpy(result, contents, envelope.bytes);
          corrupt(result, envelope.bytes);
        }
        next = std::find_if(next + 1, requests_.end(), is_from_peer);
      }
      if (next != requests_.end()) misuse("a receive has no send");
    }
  }

  // Once per step, in the first thing received.
  void corrupt(std::byte* result, size_t bytes) {
    if (has_fault("corrupt")) result[bytes / 2] ^= std::byte{1};
    if (has_fault("swap")) std::swap_ranges(result, result + bytes / 4, result + bytes / 2);
    fault_ = {};
  }

  std::vector<Request> requests_;
  ncclComm& comm_;
  Board& board_;
  std::optional<uint64_t> step_;
  Fault fault_;
};

}  // namespace

size_t Request::send_bytes() const {
  if (kind == Kind::kRecv || (kind == Kind::kBroadcast && comm->rank != peer)) return 0;
  return count * width_of(type) * (kind == Kind::kReduceScatter ? comm->ranks : 1);
}

size_t Request::receive_bytes() const {
  if (kind == Kind::kSend || (kind == Kind::kReduce && comm->rank != peer)) return 0;
  return count * width_of(type) * (kind == Kind::kAllGather ? comm->ranks : 1);
}

Task transfer(std::vector<Request> requests) { return Transfer(std::move(requests)); }

}  // namespace weft::standin
