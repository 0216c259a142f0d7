#include "daemon/diagnosis/noise.h"

#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

// However well a probe repeats, no two healthy parts are more alike than this.
constexpr double kLeastScatter = 0.01;
constexpr double kUsualStrays = 0.02;
constexpr std::size_t kFewestSteps = 8;
constexpr std::size_t kStepsKept = 256;

}  // namespace

void Noise::Tally::fade(double memory) {
  if (probes <= memory) return;
  strays *= memory / probes;
  probes = memory;
}

// A low ring fits each of its GPUs, so strays frame one of those far more easily than a NIC. Probes
// inside nodes are therefore never taken to stray less than is usual, or than the others do.
double Noise::stray_rate(bool inside) const {
  const double network = own_[false].rate(kUsualStrays, 100);
  return inside ? std::max({own_[true].rate(kUsualStrays, 100), network, kUsualStrays}) : network;
}

double Noise::stray_rate_beside_jobs(const Record& record) const {
  const auto rate = [&](int where, double prior) {
    const auto found = shared_.find(where);
    return found == shared_.end() ? prior : found->second.rate(prior, 20);
  };
  const double overall = rate(kAll, 0.15);
  double worst = overall;
  for (const Hop& hop : record.hops) worst = std::max(worst, rate(hop.where, overall));
  return std::min(worst, 0.9);
}

// Scatter comes from the step between a NIC's successive readings, which neither a standing
// fault nor a slow decline inflates.
void Noise::learn(const History::Log& round, const History& history) {
  std::array<bool, 3> has_news{};
  for (Tally& tally : own_) tally.fade(20'000);
  for (auto& [where, tally] : shared_) tally.fade(where == kAll ? 5'000 : 500);
  count_beside_jobs(round, history);
  for (const auto& record : round) {
    own_[record->group.inside()].probes += !record->shared;

    const History::Log& log = history.log(record->group.nodes[0], record->group.rail);
    const auto before = std::find_if(log.rbegin(), log.rend(), [&](const auto& earlier) {
      return earlier->loaded == record->loaded;
    });
    if (before == log.rend() || !is_measured(std::min(record->level, (*before)->level))) continue;
    // Retests of a low reading are chosen to differ from it.
    if ((*before)->is_open() && !record->loaded) continue;
    const double step = std::log(record->bandwidth / record->expected) -
                        std::log((*before)->bandwidth / (*before)->expected);
    const int kind = family(record->group.inside(), record->loaded);
    steps_[kind].push_back(static_cast<float>(std::abs(step)));
    has_news[kind] = true;
  }
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    std::vector<float>& steps = steps_[i];
    if (steps.size() > kStepsKept) steps.erase(steps.begin(), steps.end() - kStepsKept);
    if (!has_news[i] || steps.size() < kFewestSteps) continue;
    // The median step of normal noise is 0.95 deviations. One round cannot move it far, as a
    // round in which everything slows is a step for all.
    scatter_[i] = std::clamp(median(steps) / 0.95, kLeastScatter, 1.25 * scatter_[i]);
  }
}

// Each uplink counts once in a round, and only after a round in which it did well, so that a
// lasting fault counts as one burst.
void Noise::count_beside_jobs(const History::Log& round, const History& history) {
  std::map<int, Tally> by_uplink;
  for (const auto& record : round) {
    if (!record->shared) continue;
    const auto count = [&](Tally& tally) {
      ++tally.probes;
      tally.strays += record->is_low();
    };
    for (const Hop& hop : record->hops) count(by_uplink[hop.where]);
    const auto node_was_low = [&](int node) {
      const History::Log& log = history.log(node, record->group.rail);
      return !log.empty() && log.back()->is_low();
    };
    const auto uplink_was_low = [&](const Hop& hop) { return shared_[hop.where].was_low; };
    if (std::ranges::none_of(record->group.nodes, node_was_low) &&
        std::ranges::none_of(record->hops, uplink_was_low))
      count(shared_[kAll]);
  }
  for (const auto& [where, seen] : by_uplink) {
    Tally& tally = shared_[where];
    if (std::exchange(tally.was_low, seen.strays > 0)) continue;
    ++tally.probes;
    tally.strays += seen.strays / seen.probes;
  }
}

void Noise::save(v1::DiagnosisState& state) const {
  state.mutable_noise()->Add(scatter_.begin(), scatter_.end());
}

void Noise::restore(const v1::DiagnosisState& state) {
  for (int i = 0; i < state.noise_size() && i < std::ssize(scatter_); ++i)
    scatter_[i] = std::max(kLeastScatter, state.noise(i));
}

}  // namespace weft::diagnosis
