#pragma once

#include <mpi.h>

#include <memory>

#include "bench_core/sweep/backend.h"

namespace weft::bench {

// Throws FabricError unless the call worked.
void check_mpi(int result, const char* call);

// MPI, initialised. It cannot be initialised again once the last owner has let go.
class MpiRuntime {
 public:
  static std::shared_ptr<MpiRuntime> acquire();
  MpiRuntime(const MpiRuntime&) = delete;
  MpiRuntime& operator=(const MpiRuntime&) = delete;
  ~MpiRuntime();

  int rank() const { return rank_; }
  int size() const { return size_; }
  std::vector<std::string> all_gather(const std::string& mine) const;

 private:
  MpiRuntime();

  int rank_ = 0;
  int size_ = 0;
};

}  // namespace weft::bench
