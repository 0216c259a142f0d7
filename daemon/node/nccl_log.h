#pragma once

#include <string>

#include "weft/v1/node.pb.h"

namespace weft::node {

// Fills in what carried the data, from NCCL's log at INFO level.
void read_nccl_log(const std::string& log, v1::ProbeFacts& facts);

}  // namespace weft::node
