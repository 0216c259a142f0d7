#pragma once

#include <vector>

#include "daemon/causes/peers.h"
#include "weft/v1/diagnosis.pb.h"

namespace weft::causes {

// A defect is a part that is known to have been there, by the node's past or by its peers, and
// cannot be used at all. What most nodes have is one finding on the fleet, and condemns no node.
std::vector<v1::Finding> find_defects(Fleet& fleet);

}  // namespace weft::causes
