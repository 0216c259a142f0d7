#pragma once

#include <string>
#include <vector>

#include "daemon/node/gpu_watch.h"
#include "daemon/node/rails.h"
#include "weft/v1/node.pb.h"

namespace weft::node {

// What the controller is told of a node's devices.

v1::Inventory describe_gpu_node(const std::filesystem::path& sysfs, const GpuSoftware& software,
                                const std::vector<GpuSlot>& gpus,
                                const std::vector<RailPorts>& rails, bool rdma);

v1::Inventory describe_mpi_node(const std::string& cpu_model, const std::vector<RailPorts>& rails,
                                bool rdma);

// Notes the RDMA ports that belong to no rail.
void note_other_ports(const Ports& rdma_ports, const std::vector<RailPorts>& rails,
                      v1::Inventory& inventory);

}  // namespace weft::node
