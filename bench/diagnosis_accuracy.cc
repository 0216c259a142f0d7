// Prints how well faults are named on 1,000 random model fabrics, unseen by the tests and by
// tuning.
#include <fmt/format.h>

#include "tests/model/random_trials.h"

int main() {
  const auto outcome = weft::diagnosis::model::run_trials(100'000, 1'000);
  for (const std::string& line : outcome.missed) fmt::print("missed, {}\n", line);
  for (const std::string& line : outcome.wrong) fmt::print("wrong, {}\n", line);
  for (const std::string& line : outcome.uncleared) fmt::print("not cleared, {}\n", line);
  const std::size_t named = outcome.rounds.size();
  fmt::print("{} of {} faults named; median {} rounds, 95% within {}; {} wrong; {} not cleared\n",
             named, outcome.faults, outcome.rounds.at(named / 2),
             outcome.rounds.at(named * 95 / 100), outcome.wrong.size(), outcome.uncleared.size());
}
