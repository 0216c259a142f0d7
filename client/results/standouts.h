#pragma once

#include "client/heat_map.h"
#include "client/results/digest.h"

namespace weft::client {

// Each entry's worst share of what its peers read, or HeatMap::kFailed. Nothing for one that has no
// peers, or no figure that tells of a link.
std::vector<HeatMap::Cell> ratios_to_peers(const Digest& digest);

// The groups that failed or are slow, in words. What has a common cause takes one line.
std::vector<std::string> standouts_of(const Digest& digest,
                                      const std::vector<HeatMap::Cell>& ratios);

// The value that `share` of them do not exceed. They must not be empty.
double quantile(std::vector<double> values, double share);

}  // namespace weft::client
