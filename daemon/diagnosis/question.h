#pragma once

#include <optional>
#include <vector>

#include "daemon/diagnosis/record.h"

namespace weft::diagnosis {

// Retests of a path that jobs share count only when they are this many seconds apart.
inline constexpr double kSpacing = 50;

// A part that the planner should retest.
struct Question {
  enum class Pace : std::uint8_t {
    kAtOnce,
    kSpaced,   // only the passing of time can tell
    kWhenDue,  // along with its nodes' routine probes
  };

  Part part;
  Pace pace = Pace::kAtOnce;
  bool is_named = false;       // an open finding names it, so routine probes keep clear of it
  std::optional<Part> avoid;   // a rival, which the retest should not pass through
  std::vector<Group> repeats;  // probes that would tell most, to be tried first
  bool wants_control = false;  // a probe of healthy nodes beside it shows a spell of noise
};

}  // namespace weft::diagnosis
