#pragma once

#include <vector>

#include "daemon/diagnosis/ledger.h"

namespace weft::diagnosis {

// The open faults as an operator reads them, oldest first.
std::vector<v1::Finding> report(const Ledger& ledger, const Fleet& fleet);

// Whether the fault makes the node `part.where` faulty.
inline bool condemns_node(const Fault& fault) {
  return fault.part.in_one_node() && (!fault.tied || fault.part.inside());
}

}  // namespace weft::diagnosis
