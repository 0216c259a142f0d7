#pragma once

// What a backend module implements. Modules use the messages' enums but none of their code, which
// protobuf allows only once in a process.

#include <span>

#include "bench_core/sweep/pattern.h"
#include "bench_core/sweep/session.h"

namespace weft::bench {

// A request that this backend cannot run. Every process throws it at the same point, so the group
// stays usable.
class Unsupported : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

class OutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Each rank has two buffers. Operations in place use only kReceive.
enum Side : uint8_t { kSend, kReceive };

struct Address {
  Side side;
  uint64_t element;
};

struct Operands {
  Address input;
  Address result;
};

struct Operation {
  v1::Collective collective;
  v1::Datatype datatype;
  NumberFormat format;
  Rule rule;
  uint64_t count;  // nccl-tests' count
  uint64_t bytes;  // and its size
  int root;        // -1 if the collective has none
  bool in_place;
  bool user_defined;
  bool scalar_on_device;
  std::vector<Operands> operands;  // one per local rank
};

// Samples that are timed back to back.
struct Batch {
  uint32_t samples = 1;
  uint32_t iterations = 1;  // per sample
  uint32_t aggregated = 1;  // operations per iteration, in one group call
  v1::Blocking blocking = v1::BLOCKING_NONE;
  bool cold = false;
  bool graph = false;  // each sample is one launch of a CUDA graph

  // Whether something untimed comes before each sample.
  bool isolated() const { return cold || blocking == v1::BLOCKING_UNTIMED_BARRIER; }
};

struct Region {
  int local_rank;
  Address start;
  uint64_t count;
  Pattern pattern;
};

struct GpuSpeed {
  int device;
  double copy_bandwidth;
  double gemm_flops;
};

enum class Fold : uint8_t { kSum, kMax };

class Backend {
 public:
  virtual ~Backend() = default;

  virtual int ranks() const = 0;
  virtual int first_rank() const = 0;  // a process's ranks are consecutive
  virtual std::vector<std::string> devices() const = 0;
  virtual std::string library() const = 0;

  // Replaces both buffers of every local rank. All processes call these in step: `allocate` is
  // local and may throw OutOfMemory, and `enroll` follows once it has worked everywhere.
  virtual void allocate(uint64_t bytes, v1::Buffers kind) = 0;
  virtual void enroll() {}

  virtual void fill(const Region& region) = 0;
  // Per local rank, with indices that count from the start of the buffer.
  virtual std::vector<Mismatches> verify(std::span<const Region> regions) = 0;

  // The seconds that each sample took, per local rank.
  virtual std::vector<std::vector<double>> time(const Operation& operation, const Batch& batch) = 0;

  // What the first operation of this kind and size may need for making connections.
  virtual double connection_seconds(const Operation& /*operation*/) const { return 0; }

  // Combines one list per process. Integers, so that all get the same answer in any order.
  virtual void fold(std::span<int64_t> values, Fold how) = 0;

  virtual std::vector<GpuSpeed> control() { throw Unsupported("only GPUs have a control"); }
};

// The processes that a launcher started together.
struct World {
  int rank = 0;
  int size = 1;
  AllGather all_gather;
};

struct Module {
  std::unique_ptr<Backend> (*connect)(const Membership& membership);
  World (*world)();  // MPI only; MPI stays initialised while the result or a backend lives
};

// Loads the module from ../lib/weft, relative to the running program. It is never unloaded.
const Module& load_module(v1::Backend backend);

}  // namespace weft::bench

// Each module's one entry point.
extern "C" __attribute__((visibility("default"))) const weft::bench::Module* weft_backend_module();
