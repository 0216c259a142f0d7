#pragma once

#include <vector>

#include "daemon/causes/peers.h"
#include "weft/v1/diagnosis.pb.h"

namespace weft::causes {

std::vector<v1::Cause> explain_finding(Fleet& fleet, const v1::Finding& finding);
std::vector<v1::Cause> passive_signs(Fleet& fleet, const NodeRecord& node);

}  // namespace weft::causes
