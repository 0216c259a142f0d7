#pragma once

#include <vector>

#include "daemon/diagnosis/fit.h"

namespace weft::diagnosis {

struct Explanation {
  Fit fit;
  std::vector<Part> rivals;  // other parts that fit the same readings about as well
};

// Explains the open records with few parts: takes the best, discounts what it explains, and
// repeats. Sets each record's `blamed`. The strongest explanation comes first.
std::vector<Explanation> explain(History& history, const Fleet& fleet);

}  // namespace weft::diagnosis
