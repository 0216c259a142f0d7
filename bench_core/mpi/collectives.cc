#include "bench_core/mpi/collectives.h"

#include <algorithm>
#include <climits>
#include <cstring>

#include "bench_core/mpi/arithmetic.h"
#include "bench_core/sweep/uneven.h"

namespace weft::bench {
namespace {

// Half of what an int holds, because MPI libraries add counts up.
constexpr uint64_t kPartElements = uint64_t{1} << 30;

// MPI passes a user-defined operation nothing of its owner's.
const Operation* user_operation = nullptr;

void user_function(void* in, void* total, int* count, MPI_Datatype* /*type*/) {
  combine(user_operation->format, user_operation->rule, in, total, *count);
}

MPI_Datatype mpi_type(NumberFormat format) {
  const bool is_signed = format.kind == NumberFormat::kSigned;
  const bool is_float = format.kind == NumberFormat::kFloat;
  if (format.bytes == 1) return is_signed ? MPI_INT8_T : MPI_UINT8_T;
  if (format.bytes == 2) return is_signed ? MPI_INT16_T : MPI_UINT16_T;
  if (is_float) return format.bytes == 4 ? MPI_FLOAT : MPI_DOUBLE;
  if (is_signed) return format.bytes == 4 ? MPI_INT32_T : MPI_INT64_T;
  return format.bytes == 4 ? MPI_UINT32_T : MPI_UINT64_T;
}

MPI_Op built_in(Rule rule) {
  if (rule == Rule::kProd) return MPI_PROD;
  if (rule == Rule::kMax) return MPI_MAX;
  return rule == Rule::kMin ? MPI_MIN : MPI_SUM;
}

}  // namespace

// The same stretch of every rank's block, as a count and a type.
class MpiCall::Part {
 public:
  Part(const MpiCall& call, int elements) : count(elements), type(call.type_) {
    if (static_cast<uint64_t>(elements) == call.operation_.count) return;
    MPI_Datatype stretch = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(elements, call.type_, &stretch);
    MPI_Type_create_resized(stretch, 0, static_cast<MPI_Aint>(call.operation_.count * call.width_),
                            &type);
    MPI_Type_free(&stretch);
    check_mpi(MPI_Type_commit(&type), "MPI_Type_commit");
    count = 1;
    derived_ = true;
  }
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;
  ~Part() {
    if (derived_) MPI_Type_free(&type);
  }

  int count;
  MPI_Datatype type;

 private:
  bool derived_ = false;
};

MpiCall::MpiCall(const Operation& operation, const MpiRuntime& runtime, std::byte* input,
                 std::byte* result, HostBuffer& scratch)
    : operation_(operation),
      rank_(runtime.rank()),
      ranks_(runtime.size()),
      width_(operation.format.bytes),
      input_(input),
      result_(result),
      type_(mpi_type(operation.format)) {
  if (operation.collective == v1::COLLECTIVE_ALLTOALLV && operation.bytes / width_ <= INT_MAX) {
    const UnevenShares shares(operation.count, ranks_);
    for (int peer = 0; peer < ranks_; ++peer) {
      counts_.push_back(static_cast<int>(shares.count(rank_, peer)));
      offsets_.push_back(static_cast<int>(shares.offset(rank_, peer)));
    }
  }
  if (operation.rule == Rule::kCopy) return;

  const bool is_float = operation.format.kind == NumberFormat::kFloat;
  if (operation.rule == Rule::kMulSum || (operation.rule == Rule::kAvg && is_float)) {
    scaled_ = operation.in_place ? input : scratch.at_least(operation.bytes);
    scalar_ = operation.rule == Rule::kAvg ? rounded_reciprocal(operation.format, ranks_)
                                           : mulsum_scalar(rank_);
  }
  op_ = built_in(operation.rule);
  if (operation.user_defined || (is_float && width_ < 4)) {
    user_operation = &operation;
    check_mpi(MPI_Op_create(user_function, 1, &op_), "MPI_Op_create");
    owns_op_ = true;
  }
}

MpiCall::~MpiCall() {
  if (owns_op_) MPI_Op_free(&op_);
}

template <typename Step>
void MpiCall::in_parts(uint64_t count, Step step) const {
  for (uint64_t done = 0; done < count; done += kPartElements) {
    step(done * width_, static_cast<int>(std::min(count - done, kPartElements)));
  }
}

template <typename Step>
void MpiCall::in_block_parts(Step step) const {
  const uint64_t most = operation_.count * ranks_ <= INT_MAX ? INT_MAX : kPartElements / ranks_;
  for (uint64_t done = 0; done < operation_.count; done += most) {
    step(done * width_, Part(*this, static_cast<int>(std::min(operation_.count - done, most))));
  }
}

void MpiCall::run() {
  switch (operation_.collective) {
    case v1::COLLECTIVE_BROADCAST:
      return broadcast();
    case v1::COLLECTIVE_ALL_GATHER:
      return all_gather();
    case v1::COLLECTIVE_GATHER:
      return gather();
    case v1::COLLECTIVE_SCATTER:
      return scatter();
    case v1::COLLECTIVE_ALLTOALL:
      return alltoall();
    case v1::COLLECTIVE_ALLTOALLV:
      return alltoallv();
    case v1::COLLECTIVE_SENDRECV:
      return send_receive(0, operation_.count, (rank_ + 1) % ranks_, (rank_ + ranks_ - 1) % ranks_);
    default:
      return run_reduction();
  }
}

void MpiCall::run_reduction() {
  const NumberFormat format = operation_.format;
  if (scaled_ != nullptr) multiply(format, scalar_, input_, scaled_, operation_.bytes / width_);
  const std::byte* input = scaled_ != nullptr ? scaled_ : input_;
  if (operation_.collective == v1::COLLECTIVE_ALL_REDUCE) {
    all_reduce(input);
  } else if (operation_.collective == v1::COLLECTIVE_REDUCE_SCATTER) {
    reduce_scatter(input);
  } else {
    reduce(input, result_, operation_.root);
    if (rank_ != operation_.root) return;
  }
  if (operation_.rule == Rule::kAvg && scaled_ == nullptr) {
    divide(format, ranks_, result_, operation_.count);
  }
}

void MpiCall::all_reduce(const std::byte* input) const {
  in_parts(operation_.count, [&](size_t at, int count) {
    check_mpi(MPI_Allreduce(operation_.in_place ? MPI_IN_PLACE : input + at, result_ + at, count,
                            type_, op_, MPI_COMM_WORLD),
              "MPI_Allreduce");
  });
}

void MpiCall::reduce(const std::byte* input, std::byte* result, int root) const {
  const bool mine = rank_ == root;
  in_parts(operation_.count, [&](size_t at, int count) {
    check_mpi(MPI_Reduce(mine && operation_.in_place ? MPI_IN_PLACE : input + at,
                         mine ? result + at : nullptr, count, type_, op_, root, MPI_COMM_WORLD),
              "MPI_Reduce");
  });
}

void MpiCall::reduce_scatter(const std::byte* input) const {
  const size_t block = operation_.count * width_;
  if (operation_.count * ranks_ > INT_MAX) {
    for (int root = 0; root < ranks_; ++root) reduce(input + root * block, result_, root);
    return;
  }
  const bool in_place = operation_.in_place;
  check_mpi(
      MPI_Reduce_scatter_block(in_place ? MPI_IN_PLACE : input, in_place ? input_ : result_,
                               static_cast<int>(operation_.count), type_, op_, MPI_COMM_WORLD),
      "MPI_Reduce_scatter_block");
  // MPI leaves the result in the first block, and NCCL in the rank's own.
  if (in_place && rank_ != 0) std::memcpy(result_, input_, block);
}

void MpiCall::broadcast() const {
  const bool mine = rank_ == operation_.root;
  in_parts(operation_.count, [&](size_t at, int count) {
    check_mpi(
        MPI_Bcast((mine ? input_ : result_) + at, count, type_, operation_.root, MPI_COMM_WORLD),
        "MPI_Bcast");
  });
  if (mine && !operation_.in_place) std::memcpy(result_, input_, operation_.bytes);
}

void MpiCall::all_gather() const {
  in_block_parts([&](size_t at, const Part& part) {
    check_mpi(MPI_Allgather(operation_.in_place ? MPI_IN_PLACE : input_ + at, part.count, part.type,
                            result_ + at, part.count, part.type, MPI_COMM_WORLD),
              "MPI_Allgather");
  });
}

void MpiCall::gather() const {
  const bool in_place = operation_.in_place && rank_ == operation_.root;
  in_block_parts([&](size_t at, const Part& part) {
    check_mpi(MPI_Gather(in_place ? MPI_IN_PLACE : input_ + at, part.count, part.type, result_ + at,
                         part.count, part.type, operation_.root, MPI_COMM_WORLD),
              "MPI_Gather");
  });
}

void MpiCall::scatter() const {
  const bool in_place = operation_.in_place && rank_ == operation_.root;
  in_block_parts([&](size_t at, const Part& part) {
    check_mpi(
        MPI_Scatter(input_ + at, part.count, part.type, in_place ? MPI_IN_PLACE : result_ + at,
                    part.count, part.type, operation_.root, MPI_COMM_WORLD),
        "MPI_Scatter");
  });
}

void MpiCall::alltoall() const {
  in_block_parts([&](size_t at, const Part& part) {
    check_mpi(MPI_Alltoall(operation_.in_place ? MPI_IN_PLACE : input_ + at, part.count, part.type,
                           result_ + at, part.count, part.type, MPI_COMM_WORLD),
              "MPI_Alltoall");
  });
}

void MpiCall::alltoallv() const {
  if (!counts_.empty()) {
    check_mpi(
        MPI_Alltoallv(operation_.in_place ? MPI_IN_PLACE : input_, counts_.data(), offsets_.data(),
                      type_, result_, counts_.data(), offsets_.data(), type_, MPI_COMM_WORLD),
        "MPI_Alltoallv");
    return;
  }
  // Offsets are ints too. In each turn, the ranks whose sum is that turn pair up.
  const UnevenShares shares(operation_.count, ranks_);
  for (int turn = 0; turn < ranks_; ++turn) {
    const int peer = (turn + ranks_ - rank_) % ranks_;
    send_receive(shares.offset(rank_, peer), shares.count(rank_, peer), peer, peer);
  }
}

void MpiCall::send_receive(uint64_t start, uint64_t count, int to, int from) const {
  in_parts(count, [&](size_t at, int part) {
    at += start * width_;
    check_mpi(operation_.in_place
                  ? MPI_Sendrecv_replace(result_ + at, part, type_, to, 0, from, 0, MPI_COMM_WORLD,
                                         MPI_STATUS_IGNORE)
                  : MPI_Sendrecv(input_ + at, part, type_, to, 0, result_ + at, part, type_, from,
                                 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
              "MPI_Sendrecv");
  });
}

}  // namespace weft::bench
