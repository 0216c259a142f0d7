#pragma once

#include <filesystem>
#include <string>

#include "daemon/node/inspector.h"
#include "daemon/node/options.h"

namespace weft::node {

// What the driver and NCCL last said.
struct GpuSoftware {
  Answer nvml;        // kept through a passing failure
  std::string fault;  // why NVML does not work
  Answer nccl;
};

// Decides what to ask the inspector, and what its failures mean. Use it from one thread.
class GpuWatch {
 public:
  GpuWatch(const Options& options, std::stop_token stop);

  // Refreshes software(). An answer with an error leaves the GPUs' use unknown.
  Answer look_fully();
  Answer look_at_use();
  void rest() { inspector_.rest(); }

  const GpuSoftware& software() const { return software_; }

 private:
  void refresh_nccl();

  Seconds timeout_;
  Inspector inspector_;
  GpuSoftware software_;
  int hangs_ = 0;
  int looks_since_nccl_ = 0;
  std::filesystem::file_time_type nccl_written_;
};

}  // namespace weft::node
