#pragma once

#include <string>

namespace weft {

// Throws std::invalid_argument unless a sweep may set this NCCL variable to this value. A prefix
// would not do as the test: other NCCL_ variables load code, write files or choose devices.
void validate_nccl_tuning(const std::string& name, const std::string& value);

}  // namespace weft
