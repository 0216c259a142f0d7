#pragma once

#include "weft/v1/task.pb.h"

namespace weft {

// A probe whose ranks waited this much for a CPU measured their hosts, not the fabric.
inline bool was_starved(const v1::Report& report) { return report.starved_ratio() > 0.5; }

}  // namespace weft
