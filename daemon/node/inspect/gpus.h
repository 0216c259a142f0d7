#pragma once

#include "daemon/node/local.pb.h"

namespace weft::node {

// Asks NVML, which stays loaded until the process ends.
Answer read_gpus(bool everything);

}  // namespace weft::node
