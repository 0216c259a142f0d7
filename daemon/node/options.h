#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "daemon/node/clock.h"

namespace weft::node {

inline constexpr const char* kDefaultRunDir = "/run/weft";
inline constexpr const char* kDefaultKubeletSocket = "/var/lib/kubelet/pod-resources/kubelet.sock";

// Each member is a flag, which flags.cc describes.
struct Options {
  std::string name;
  std::filesystem::path run_dir = kDefaultRunDir;
  std::vector<std::string> interfaces;

  std::filesystem::path sysfs = "/sys";
  std::vector<std::string> rails;  // INDEX=PORT[+PORT...]
  bool ignore_gpus = false;
  bool no_rdma = false;

  std::vector<std::string> worker_env;  // NAME=VALUE
  std::filesystem::path nccl_library;

  bool share_gpus = false;
  std::filesystem::path slurm_spool;
  bool slurm_prolog_holds = false;
  std::filesystem::path kubelet_socket = kDefaultKubeletSocket;

  Seconds poll_interval{};  // 0: paced by what a look costs
  Seconds nvml_timeout{20};

  // The directory that holds dev, etc, proc, run and var: the one above `sysfs`.
  std::filesystem::path root() const { return (sysfs / "..").lexically_normal(); }
};

}  // namespace weft::node
