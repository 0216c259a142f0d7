#include "daemon/node/gpu_watch.h"

#include "daemon/node/environment.h"

namespace weft::node {
namespace {

constexpr int kLooksPerNcclQuestion = 10;

Answer failure(const std::exception& error) {
  Answer answer;
  answer.set_error(error.what());
  return answer;
}

}  // namespace

GpuWatch::GpuWatch(const Options& options, std::stop_token stop)
    : timeout_(options.nvml_timeout), inspector_(Site(options).environment, std::move(stop)) {}

Answer GpuWatch::look_fully() {
  Answer answer;
  try {
    answer = inspector_.ask(Question::GPUS, timeout_);
  } catch (const Inspector::Hung& error) {
    // A loaded driver can miss one deadline.
    if (++hangs_ > 1) software_.fault = error.what();
    return failure(error);
  } catch (const std::exception& error) {
    return failure(error);  // Weft's own trouble, which says nothing about the driver
  }
  hangs_ = 0;
  software_.nvml = answer;
  software_.fault = answer.error();
  if (answer.error().empty()) {
    refresh_nccl();
  } else {
    rest();  // NVML is initialised once in a process
  }
  return answer;
}

Answer GpuWatch::look_at_use() {
  if (!software_.fault.empty() || hangs_ > 0) return look_fully();
  try {
    // Most of the time-out is for NVML's start, which lies behind.
    return inspector_.ask(Question::GPU_USE, timeout_ / 4);
  } catch (const std::exception& error) {
    return failure(error);
  }
}

// Loading NCCL is slow, so it is done when its file changes, and now and then for a new one.
void GpuWatch::refresh_nccl() {
  const auto written = [&] {
    std::error_code error;
    return std::filesystem::last_write_time(software_.nccl.library(), error);
  };
  if (!software_.nccl.version().empty() && written() == nccl_written_ &&
      ++looks_since_nccl_ < kLooksPerNcclQuestion) {
    return;
  }
  try {
    software_.nccl = inspector_.ask(Question::NCCL, timeout_);
  } catch (const std::exception& error) {
    software_.nccl = failure(error);
  }
  looks_since_nccl_ = 0;
  nccl_written_ = written();
}

}  // namespace weft::node
