#include "bench_core/sweep/session.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench_core/sweep/spec.h"
#include "bench_core/sweep/sweep.h"

namespace weft::bench {
namespace {

// The same on every host, which std::hash need not be.
int64_t fingerprint(const std::string& name) {
  uint64_t hash = name.size();
  for (const char c : name) hash = pattern_detail::scramble(hash, static_cast<unsigned char>(c));
  return static_cast<int64_t>(hash >> 2);
}

// Asks over the data path itself, so that a mix-up in the rendezvous cannot blame the wrong node.
void check_peers(Backend& backend, const Membership& membership) {
  std::vector<int64_t> seen(membership.nodes.size());
  seen[membership.process_rank] = fingerprint(membership.nodes[membership.process_rank]);
  backend.fold(seen, Fold::kSum);
  for (size_t process = 0; process < seen.size(); ++process) {
    if (seen[process] != fingerprint(membership.nodes[process])) {
      throw std::runtime_error(fmt::format("process {} of the group is not on {}, as was ordered",
                                           process, membership.nodes[process]));
    }
  }
}

void check_meaning(const v1::SweepSpec& spec, v1::Backend backend) {
  const auto only_on = [&](v1::Backend needed, bool asked, std::string_view what) {
    if (!asked || backend == needed) return;
    throw std::invalid_argument(fmt::format("{} has no meaning on the {} backend", what,
                                            backend == v1::BACKEND_MPI ? "MPI" : "NCCL"));
  };
  only_on(v1::BACKEND_NCCL, spec.graph_launches() > 0, "a CUDA graph (-G)");
  only_on(v1::BACKEND_NCCL, spec.aggregated() > 1, "aggregation in a group call (-m)");
  only_on(v1::BACKEND_NCCL, spec.buffers() != v1::BUFFERS_PLAIN,
          "registered or managed memory (-R, --managed)");
  only_on(v1::BACKEND_NCCL, spec.scalar_on_device(), "a scalar on the device (--scalar)");
  only_on(v1::BACKEND_MPI, spec.mpi_operation() != v1::MPI_OPERATION_BUILT_IN,
          "a user-defined operation (--mpi-op)");
}

class BackendSession final : public Session {
 public:
  explicit BackendSession(const Membership& membership)
      : backend_(load_module(membership.backend).connect(membership)) {
    check_peers(*backend_, membership);
    const auto& nodes = membership.nodes;
    const bool one_node = std::ranges::count(nodes, nodes.front()) == std::ssize(nodes);
    group_.set_backend(membership.backend);
    group_.set_scope(one_node ? v1::SCOPE_NODE : v1::SCOPE_NETWORK);
    group_.set_ranks(backend_->ranks());
    group_.mutable_nodes()->Add(nodes.begin(), nodes.end());
  }

  void run(const v1::SweepSpec& spec, const Observer& observer) override {
    validate(spec);
    check_meaning(spec, group_.backend());
    run_sweep(*backend_, group_, spec, observer);
  }

  std::vector<v1::GpuControl> control() override {
    std::vector<v1::GpuControl> controls;
    for (const GpuSpeed& speed : backend_->control()) {
      v1::GpuControl& control = controls.emplace_back();
      control.set_index(speed.device);
      control.set_copy_bandwidth(speed.copy_bandwidth);
      control.set_gemm_flops(speed.gemm_flops);
    }
    return controls;
  }

  std::string library() const override { return backend_->library(); }
  std::vector<std::string> devices() const override { return backend_->devices(); }

 private:
  std::unique_ptr<Backend> backend_;
  v1::Measurement group_;
};

}  // namespace

std::unique_ptr<Session> Session::join(const Membership& membership) {
  if (membership.process_rank < 0 || membership.process_rank >= std::ssize(membership.nodes)) {
    throw std::invalid_argument(fmt::format("there is no process {} in a group of {}",
                                            membership.process_rank, membership.nodes.size()));
  }
  return std::make_unique<BackendSession>(membership);
}

}  // namespace weft::bench
