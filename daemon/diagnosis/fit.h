#pragma once

#include <optional>
#include <vector>

#include "daemon/diagnosis/history.h"

namespace weft::diagnosis {

// The best case for one part being at fault: a level, an onset, and whether it hits every probe.
struct Fit {
  struct Hit {
    Record* record;
    double odds;
  };

  Part part;
  double level = 0;
  bool intermittent = false;
  double gain = 0;        // log odds of the readings, against healthy or already explained
  double score = 0;       // the gain, and the log odds of such a fault beginning at all
  std::vector<Hit> hits;  // newest first, and never empty
  std::vector<const Record*> misses;  // good readings since the onset, newest first

  const Record& latest() const { return *hits.front().record; }
  const Record& onset() const { return *hits.back().record; }
};

// For both, `lows` are the open records that pass through the part, oldest first: one at least.

// Most candidates are a stray among good readings, which a glance at the newest ones shows.
bool is_worth_fitting(const Part& part, const std::vector<Record*>& lows, const History& history,
                      const Fleet& fleet);

std::optional<Fit> fit_part(const Part& part, const std::vector<Record*>& lows,
                            const History& history, const Fleet& fleet);

}  // namespace weft::diagnosis
