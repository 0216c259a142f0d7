#pragma once

#include "daemon/controller/assessor.h"
#include "weft/v1/operator.pb.h"

namespace weft::controller {

// How old a reading may be before an idle node counts as overdue.
Seconds freshness_limit(Seconds interval);

// The verdict on some nodes, with the findings that touch them. The CLI and the metrics both
// show this, so they cannot disagree.
v1::StatusReply status_of(const std::vector<Node*>& nodes, const Fleet& fleet,
                          const Assessor& assessor, Seconds interval, bool with_evidence);

}  // namespace weft::controller
