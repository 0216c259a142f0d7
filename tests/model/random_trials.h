#pragma once

#include <string>
#include <vector>

namespace weft::diagnosis::model {

struct Outcome {
  int faults = 0;
  std::vector<int> rounds;  // for each fault that was named and stayed named, from its onset
  std::vector<std::string> missed;
  std::vector<std::string> wrong;      // findings on healthy parts
  std::vector<std::string> uncleared;  // findings that outlasted their repair
};

// Each seed draws a fabric and up to three faults, which begin after 12 rounds and are repaired
// after 10 more. Every node is due in every round, and rounds are a minute apart.
Outcome run_trials(unsigned first_seed, unsigned count);

}  // namespace weft::diagnosis::model
