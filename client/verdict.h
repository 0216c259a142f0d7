#pragma once

#include <string>

#include "common/options.h"
#include "weft/v1/operator.pb.h"

namespace weft::client {

struct Verdict {
  ExitCode code;
  std::string word;  // healthy, suspect, faulty or unknown
};

// Paused nodes, and the findings that name them, count only when all of the nodes are paused.
Verdict verdict_of(const v1::StatusReply& status);

}  // namespace weft::client
