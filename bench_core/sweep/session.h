#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench_core/sweep/group.h"
#include "weft/v1/sweep.pb.h"

namespace weft::bench {

// The GPUs or the network failed. Any other exception means that the request, the installation
// or Weft was at fault, and says nothing about the fabric.
class FabricError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Observer {
  std::function<void(const v1::Measurement&)> measured;
  // Called whenever operations have completed, with a generous estimate of the seconds until the
  // next call, so that a supervisor can tell a slow link from a silent one.
  std::function<void(double expected_seconds)> alive;
  // Optional: a combination was left out, as the specification's skip_unsupported allows.
  std::function<void(const std::string& reason)> skipped;
};

// The ranks of one group, connected. NCCL sessions may follow each other in one process.
class Session {
 public:
  virtual ~Session() = default;

  // Loads the backend, joins the group, and checks that it has the ranks that were ordered.
  static std::unique_ptr<Session> join(const Membership& membership);

  // Every process of the group must call this with the same specification. A combination that
  // cannot run does not stop the others: its error is thrown after them. Wrong data is no error,
  // and is reported in the measurement.
  virtual void run(const v1::SweepSpec& spec, const Observer& observer) = 0;

  // NCCL only: times each of this process's GPUs on its own. The peers take no part.
  virtual std::vector<v1::GpuControl> control() = 0;

  // "NCCL 2.28.9", or the MPI library's name and version.
  virtual std::string library() const = 0;
  // What each of this process's ranks runs on, in the words of nccl-tests' header.
  virtual std::vector<std::string> devices() const = 0;
};

}  // namespace weft::bench
