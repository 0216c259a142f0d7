#pragma once

#include <set>
#include <vector>

#include "daemon/diagnosis/draft.h"

namespace weft::diagnosis {

// One rail's routine probes, with fresh partners. Every node under a leaf in `loaded` crosses to
// another leaf. Of the other nodes in `wanted`, one or two per leaf do, and the rest pair within
// their leaf, where no uplink can mask a slow NIC.
void pair_rail(int rail, const std::vector<int>& wanted, const std::set<int>& loaded,
               const Fleet& fleet, const History& history, Draft& draft);

}  // namespace weft::diagnosis
