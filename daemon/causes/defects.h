#pragma once

#include <vector>

#include "common/topology/topology.h"
#include "daemon/causes/peers.h"
#include "weft/v1/diagnosis.pb.h"

namespace weft::causes {

// A defect is a part that is known to have been there, by the node's past or by its peers, and
// cannot be used at all. What most nodes of the fleet have is one finding and condemns no node, and
// so are ports that are down on most nodes of a leaf.
std::vector<v1::Finding> find_defects(Fleet& fleet, const Leaves& leaves);

}  // namespace weft::causes
