// A test double for libnccl that only states a version, for builds without the CUDA stand-ins.

#include "tests/standins/nvml/standin_files.h"

extern "C" int ncclGetVersion(int* version) {
  const std::string stated = weft::standin::node_file("nccl-version");
  *version = stated.empty() ? 22809 : std::stoi(stated);
  return 0;
}
