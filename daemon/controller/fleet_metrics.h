#pragma once

#include "daemon/controller/core.h"
#include "daemon/runtime/metrics.h"

namespace weft::controller {

// The controller's series, from the status of the whole fleet.
void collect_fleet(Scrape& scrape, Core& core);

}  // namespace weft::controller
