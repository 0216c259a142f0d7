#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/node/environment.h"
#include "daemon/node/gpu_watch.h"
#include "daemon/node/port_errors.h"
#include "daemon/node/rails.h"
#include "daemon/node/signs.h"
#include "weft/v1/node.pb.h"

namespace weft::node {

// The node at one moment.
struct Survey {
  v1::Inventory inventory;
  std::vector<RailPorts> rails;
  bool rdma = false;
  std::map<std::string, Counters> counters;  // by port
  std::vector<PortErrors> port_errors;
};

// Joins what the driver says with sysfs and with what was here before. Use it from one thread.
class Surveyor {
 public:
  // Throws if the options make no sense.
  explicit Surveyor(const Options& options);

  // Whether the next survey needs a word from NVML: the first does, and then only on GPU nodes.
  bool needs_nvml() const;
  Survey take(const GpuSoftware& software, Clock::time_point now);
  void save_layout_if_changed();

 private:
  std::vector<GpuSlot> find_gpus(const GpuSoftware& software);
  Ports find_interfaces(const std::vector<GpuSlot>& gpus);
  Ports find_rdma_ports();
  void find_gpu_rails(const std::vector<GpuSlot>& gpus, Ports known, Survey& survey);
  void find_mpi_rails(const Ports& rdma_ports, Survey& survey);
  void read_signs(const GpuSoftware& software, Clock::time_point now, Survey& survey);
  bool driver_is_loaded() const;
  bool has_rdma_devices() const;

  Options options_;
  Site site_;
  RailOverrides overrides_;
  std::string cpu_model_;
  Layout layout_;
  std::string saved_layout_;
  Signs signs_;
  bool first_ = true;
  bool gpu_node_ = false;
};

}  // namespace weft::node
