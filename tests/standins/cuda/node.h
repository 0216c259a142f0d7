#pragma once

// The stand-in node that WEFT_STANDIN_DIR describes; see ../README.md.

#include <optional>
#include <string>
#include <vector>

namespace weft::standin {

// Ends the process over something that real hardware would answer with a crash or a hang.
[[noreturn]] void misuse(const std::string& what);

std::string node_folder();
std::optional<std::string> read_node_file(const std::string& name);
double read_node_number(const std::string& name, double absent);

// The UUIDs of the GPUs that this process sees, by CUDA ordinal.
const std::vector<std::string>& visible_gpus();

struct Fault {
  std::string kind;
  double factor = 1;
  std::string lifetime;

  // The share of its speed that is left to the GPU in respect of `slowness`.
  double share(const std::string& slowness) const {
    return kind == slowness || (kind == "slow-gpu" && slowness != "slow-net") ? factor : 1;
  }
};

// Read afresh, as tests change it while programs run.
Fault fault_of(int device);
// Removes a fault that was meant for one communicator.
void retire_fault(int device);

}  // namespace weft::standin
