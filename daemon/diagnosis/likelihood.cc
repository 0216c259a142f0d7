#include "daemon/diagnosis/likelihood.h"

#include <numbers>

namespace weft::diagnosis {
namespace {

constexpr double kContradiction = -9;
constexpr double kRootTwoPi = 2.5066282746;

double normal(double offset, double deviation) {
  const double z = offset / deviation;
  return z * z > 60 ? 0 : std::exp(-z * z / 2) / (deviation * kRootTwoPi);
}

// Noise with heavier tails than normal noise has.
double scattered(double offset, double noise) {
  return 0.9 * normal(offset, noise) + 0.1 * normal(offset, 2 * noise);
}

// The density of the levels of strays and of faults alike: most lose less than half.
double any_loss(double level) {
  const double spread = 1 + level * level;
  return 4 / (std::numbers::pi * spread * spread);
}

// For a probe or a fault without a figure. One in 500 probes may fail by chance, and wrong data
// is all but never chance.
double odds_of_symptom(const Record& record, double prediction) {
  if (record.level == prediction) return prediction == kFailed ? 6.2 : 9;
  if (!is_measured(record.level)) return 0;
  return record.is_low() ? -2 : kContradiction;
}

}  // namespace

double log_odds(const Record& record, double prediction) {
  if (!is_measured(record.level) || !is_measured(prediction))
    return odds_of_symptom(record, prediction);
  if (prediction > -record.noise) return 0;
  if (record.level > -record.noise && prediction < -20 * record.noise) return kContradiction;
  const double healthy = (1 - record.stray_rate) * scattered(record.level, record.noise) +
                         record.stray_rate * any_loss(record.level);
  // Most faults hold one level, some wander around it, and a few read anything low.
  const double offset = record.level - prediction;
  const double faulty = 0.75 * scattered(offset, record.noise) +
                        0.17 * normal(offset, record.noise - 0.2 * prediction) +
                        (record.is_low() ? 0.08 * any_loss(record.level) : 0);
  return std::max(kContradiction, std::log(faulty / healthy + 1e-9));
}

double cost_of_level(double level, double noise) {
  if (!is_measured(level)) return 0;
  return std::max(0.0, -std::log(noise * kRootTwoPi * any_loss(level)));
}

double prior_odds(const Part& part, const Fleet& fleet) {
  constexpr double kAnyPart = -11.5;  // once in 100,000 rounds
  if (part.kind == Kind::kPair) return kAnyPart - 1.5;
  if (part.kind == Kind::kCapacity) return kAnyPart - 0.5;
  // Among equals the narrowest leads, as it is the cheapest to retest.
  if (!part.in_one_node() || part.index == kAll) return kAnyPart - 0.2;
  if (part.kind == Kind::kNic) {
    const Node& node = fleet.node(part.where);
    const RailInfo* rail = node.rail(part.index);
    const double usual = fleet.usual_line_rate(node.hardware, part.index);
    if (rail != nullptr && rail->line_rate > 0 && rail->line_rate < usual) return kAnyPart + 5;
  }
  return kAnyPart;
}

}  // namespace weft::diagnosis
