#pragma once

#include "client/screen.h"
#include "weft/v1/operator.pb.h"

namespace weft::client {

// The verdict, the findings and the nodes. Nodes of which the same can be said share a line, so
// that a large fleet fits on a screen.
void print_status(Screen& screen, const v1::StatusReply& status, bool with_readings);
void print_finding(Screen& screen, const v1::FindingRecord& record, double now);

// "n1 + n2 on rail 0"
std::string describe_ranks(const v1::Evidence& probe);
// "12 MB/s, 48% of expected"
std::string describe_reading(const v1::Evidence& probe);

}  // namespace weft::client
