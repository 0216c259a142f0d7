#pragma once

#include "bench_core/sweep/backend.h"
#include "bench_core/sweep/catalog.h"
#include "bench_core/sweep/spec.h"

namespace weft::bench {

// One size and placement of one series, laid out in this process's buffers.
class Trial {
 public:
  Trial(Backend& backend, const v1::SweepSpec& spec, const Series& series, uint64_t bytes,
        bool in_place);

  const Operation& operation() const { return operation_; }

  // Writes inputs that depend on the seed, over a result in which every element is wrong.
  void prepare(uint32_t seed);
  // Compares the result with what those inputs must give.
  void verify(uint32_t seed);
  // Adds what all ranks' `verify` found to the measurement. All processes call this together.
  void report(v1::Measurement& measurement);

 private:
  std::vector<Region> results(uint32_t seed, bool inverted) const;
  Pattern pattern(int rank, uint32_t seed) const;

  Backend& backend_;
  Operation operation_;
  std::vector<Layout> layouts_;
  std::vector<Mismatches> found_;
};

}  // namespace weft::bench
