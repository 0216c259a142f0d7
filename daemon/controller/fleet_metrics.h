#pragma once

#include "daemon/controller/core.h"
#include "daemon/runtime/metrics.h"

namespace weft::controller {

// The controller's series, from the status of the whole fleet. Any thread may ask.
void collect_fleet(Scrape& scrape, const Core& core);

// Every agent that has connected, in the format of Prometheus' HTTP service discovery. One that
// came over loopback is on this machine, which Prometheus knows as `own_host`.
std::string list_agents(const Fleet& fleet, const std::string& own_host);

}  // namespace weft::controller
