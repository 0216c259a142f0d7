#pragma once

#include "daemon/causes/notes.h"
#include "daemon/causes/peers.h"

namespace weft::causes {

// What is wrong on its face, with no need to compare. `with_counts` is off where many nodes'
// sentences should read alike.
void add_plain_causes(const NodeRecord& node, const Focus& focus, bool with_counts, Notes& notes);

// The signs that the agent has reported.
void add_reported_signs(const v1::Inventory& inventory, const Focus& focus, Notes& notes);

}  // namespace weft::causes
