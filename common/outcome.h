#pragma once

#include "weft/v1/task.pb.h"

namespace weft {

// Whether a sweep's group was cancelled, refused or put off by a job, none of which is a failure.
inline bool was_stopped(v1::Outcome outcome) {
  return outcome == v1::OUTCOME_CANCELLED || outcome == v1::OUTCOME_GAVE_WAY ||
         outcome == v1::OUTCOME_REFUSED;
}

}  // namespace weft
