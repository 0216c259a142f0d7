// The distribution's gRPC is not instrumented, so TSan cannot see the order that it guarantees.
// Linked into weftd, these wrappers state it: a batch starts before its tag comes back, and a lock
// is a lock. Suppressing all of gRPC's frames would hide every race of ours on its threads.

#include <dlfcn.h>
#include <grpc/grpc.h>
#include <grpc/support/sync.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void __tsan_acquire(void* address);
extern "C" void __tsan_release(void* address);
// NOLINTEND(bugprone-reserved-identifier)

namespace {

template <auto& Function>
auto real(const char* name) {
  static const auto kReal = reinterpret_cast<decltype(&Function)>(dlsym(RTLD_NEXT, name));
  return kReal;
}

grpc_event completed(grpc_event event) {
  if (event.type == GRPC_OP_COMPLETE && event.tag != nullptr) __tsan_acquire(event.tag);
  return event;
}

}  // namespace

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  if (tag != nullptr) __tsan_release(tag);
  return real<grpc_call_start_batch>(__func__)(call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline,
                                      void* reserved) {
  return completed(real<grpc_completion_queue_next>(__func__)(cq, deadline, reserved));
}

void gpr_mu_lock(gpr_mu* mu) {
  real<gpr_mu_lock>(__func__)(mu);
  __tsan_acquire(mu);
}

void gpr_mu_unlock(gpr_mu* mu) {
  __tsan_release(mu);
  real<gpr_mu_unlock>(__func__)(mu);
}

int gpr_cv_wait(gpr_cv* cv, gpr_mu* mu, gpr_timespec abs_deadline) {
  __tsan_release(mu);
  const int timed_out = real<gpr_cv_wait>(__func__)(cv, mu, abs_deadline);
  __tsan_acquire(mu);
  return timed_out;
}
