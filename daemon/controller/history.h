#pragma once

#include "weft/v1/operator.pb.h"

namespace weft::controller {

class Core;

// Runs and findings by node and time. For a caller's thread: it visits the loop once for each
// page, and sifts the page by itself.
v1::HistoryReply search_history(Core& core, const v1::HistoryRequest& request);

}  // namespace weft::controller
