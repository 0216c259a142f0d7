#pragma once

#include <string>
#include <vector>

#include "client/verdict.h"

namespace weft::client {

// The result of `weft check --full`.
struct Acceptance {
  struct Step {
    std::string name;
    Verdict verdict;  // passed, suspect, failed, untested or inapplicable
    std::uint64_t run = 0;
    std::vector<std::string> figures;
    std::vector<std::string> problems;
    std::vector<std::string> untested;
  };

  Verdict verdict;  // as for a status
  std::vector<Step> steps;
  v1::StatusReply status;
};

}  // namespace weft::client
