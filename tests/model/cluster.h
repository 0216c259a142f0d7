#pragma once

#include <optional>

#include "tests/model/fabric.h"

namespace weft::diagnosis::model {

// A Diagnoser on a model fabric, driven as the controller drives it, in model time. It throws
// std::logic_error at a plan that the controller could not run.
class Cluster {
 public:
  static constexpr double kRoundSeconds = 1.5;
  static constexpr double kHangSeconds = 8;

  Cluster(const Design& design, double seconds, unsigned seed = 1);

  Occasion occasion() const;
  // Runs a round, or lets a second pass if there is none. Returns the round's probes.
  std::vector<Probe> step();
  void run_for(double seconds);
  // Runs until there is nothing to do, and returns the number of rounds.
  int run_until_quiet();
  // The seconds that pass until the findings are exactly these, if that happens within `limit`.
  std::optional<double> time_until(std::vector<std::string> expected, double limit);
  // Replaces the Diagnoser by one that has only its saved state.
  void restart();

  std::vector<std::string> findings() const { return labels(diagnoser.findings()); }
  Verdict verdict(int node) const { return diagnoser.health(node_name(node)).verdict; }

  Fabric fabric;
  Diagnoser diagnoser;
  double interval;
  double time = 1.8e9;
  int rounds = 0;
  std::set<int> busy;
  std::set<int> away;
  std::set<std::string> ever_found;
  std::map<int, double> probed_at;

 private:
  void introduce();
  void check(const std::vector<Probe>& probes) const;
};

}  // namespace weft::diagnosis::model
