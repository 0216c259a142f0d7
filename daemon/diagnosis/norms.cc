#include "daemon/diagnosis/norms.h"

#include <fmt/format.h>

#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

// A healthy link reaches about 90% of its line rate; no protocol's overhead leaves under 70%.
constexpr double kUsualShareOfLine = 0.9;
constexpr double kLeastShareOfLine = 0.7;
constexpr int kAnySize = 1 << 30;
// A ring of three nodes reaches at least this share of what a pair does.
constexpr double kRingSizeMargin = 0.93;

// The middle of the fastest sizeable cluster, since some parts may be faulty from the start.
// Flows that compete for an uplink share it unevenly, so their fastest are no cluster.
double typical(const Shape& shape, std::vector<float> samples) {
  if (shape.is_loaded()) return quantile(std::move(samples), 0.6);
  const double high = quantile(samples, samples.size() < 32 ? 0.8 : 0.6);
  std::erase_if(samples, [&](float sample) { return sample < 0.94 * high; });
  return median(std::move(samples));
}

// A ring of three for a pair, and a pair for a ring of three.
Shape of_other_size(Shape shape) {
  shape.size = shape.size == 2 ? 3 : 2;
  return shape;
}

std::string in_words(const Shape& shape) {
  const char* const ring = shape.size > 2 ? ", ring of three" : "";
  switch (shape.reach) {
    case Reach::kRing:
      return fmt::format("ring of {} GPUs", shape.size);
    case Reach::kGpuPair:
      return shape.size == kAll ? fmt::format("GPU pair within a group of {}", 1 << shape.load)
                                : fmt::format("GPUs {} and {}", shape.size, shape.load);
    case Reach::kLeaf:
      return fmt::format("rail {}, within a leaf{}", shape.rail, ring);
    case Reach::kUnplaced:
      return fmt::format("rail {}, path unknown{}", shape.rail, ring);
    case Reach::kUplink:
      break;
  }
  return fmt::format("rail {}, across {} of {}, {}", shape.rail,
                     shape.tier == 0 ? "leaves" : "groups", shape.size,
                     shape.is_loaded() ? "loaded" : "lightly loaded");
}

}  // namespace

bool Norms::is_settled(const Shape& shape, const Norm& norm) {
  if (shape.reach == Reach::kGpuPair) return norm.rounds >= 2 || norm.probes >= 3;
  return norm.rounds >= 3 || (norm.rounds == 2 && norm.probes >= 4);
}

bool Norms::is_settled(const Shape& shape) const {
  const auto found = norms_.find(shape);
  return found != norms_.end() && is_settled(shape, found->second);
}

bool Norms::learn(const Shape& shape, const std::vector<float>& readings, double noise) {
  Norm& norm = norms_[shape];
  norm.peak = std::max<double>(norm.peak, std::ranges::max(readings));
  const bool settled = is_settled(shape, norm);
  if (settled && typical(shape, readings) < norm.value * (1 + std::max(0.04, 3 * noise))) {
    norm.samples = {};
    norm.rounds_risen = 0;
    return false;
  }
  norm.samples.insert(norm.samples.end(), readings.begin(), readings.end());
  if (settled && ++norm.rounds_risen < (norm.samples.size() < 4 ? 3 : 2)) return true;
  norm.value = typical(shape, norm.samples);
  norm.probes += readings.size();
  ++norm.rounds;
  if (!is_settled(shape, norm)) return !is_covered(shape);
  norm.samples = {};
  norm.rounds_risen = 0;
  return false;
}

// A leaf with a node missing brings new shapes. They are held to what whole leaves read, so their
// own norms can wait for routine rounds.
bool Norms::is_covered(const Shape& shape) const {
  if (shape.reach == Reach::kLeaf) return is_settled(of_other_size(shape));
  Shape fuller = shape;
  while (shape.is_loaded() && ++fuller.load <= shape.size)
    if (is_settled(fuller)) return true;
  return false;
}

// What uplinks have been seen to carry bounds what this one should: at least as much for each
// flow under less load, and at least as much in total, or per node if it serves fewer.
double Norms::carried(const Shape& shape) const {
  double settled = 0;
  double provisional = 0;
  const Shape first{shape.reach, shape.hardware, shape.rail, shape.tier};
  for (auto at = norms_.lower_bound(first); at != norms_.end(); ++at) {
    const auto& [seen, norm] = *at;
    if (Shape{seen.reach, seen.hardware, seen.rail, seen.tier} != first) break;
    const double flows = seen.load * std::min(1.0, 1.0 * shape.size / seen.size);
    const double bound = norm.value * std::min(1.0, flows / shape.load);
    if (is_settled(seen, norm)) settled = std::max(settled, bound);
    if (seen == shape) provisional = bound;
  }
  return std::max(settled, provisional);
}

double Norms::learnt(const Shape& shape) const {
  if (shape.reach == Reach::kUplink) return carried(shape);
  const auto value = [&](const Shape& key) {
    const auto found = norms_.find(key);
    return found == norms_.end() ? 0 : found->second.value;
  };
  if (shape.rail == kAll) return value(shape);
  // A pair within a leaf is no slower than a ring of three, or than a pair across leaves.
  const Shape other = of_other_size(shape);
  if (shape.size > 2) return std::max(value(shape), kRingSizeMargin * learnt(other));
  const Shape across{Reach::kUplink, shape.hardware, shape.rail, 0, kAnySize, 1};
  return std::max({value(shape), value(other), shape.reach == Reach::kLeaf ? carried(across) : 0});
}

double Norms::line_rate(const Shape& shape) const {
  if (accepted_hardware_.contains(shape.hardware)) return 0;
  return fleet_.usual_line_rate(shape.hardware, shape.rail);
}

double Norms::work_out(const Shape& shape) const {
  const double own = learnt(shape);
  const double line = line_rate(shape);
  if (line == 0) return own;

  // Rails of one line rate are each other's peers.
  std::vector<double> peers;
  for (const int rail : fleet_.rails()) {
    Shape peer = shape;
    peer.rail = rail;
    if (const double value = learnt(peer); value > 0 && line_rate(peer) == line)
      peers.push_back(value);
  }
  const double norm = peers.empty() ? 0 : std::max(own, median(peers));
  if (shape.reach == Reach::kUplink || norm == 0) return norm;

  // An unknown path may be oversubscribed, so there one fast probe acquits the fleet.
  const auto found = norms_.find(shape);
  const bool by_peak = shape.reach == Reach::kUnplaced && found != norms_.end();
  const double reached = by_peak ? std::max(norm, found->second.peak) : norm;
  return reached < kLeastShareOfLine * line ? kUsualShareOfLine * line : norm;
}

double Norms::expected(const Shape& shape) const {
  const auto [answer, is_new] = answers_.try_emplace(shape);
  if (is_new) answer->second = work_out(shape);
  return answer->second;
}

void Norms::accept() {
  for (const auto& [shape, norm] : norms_) accepted_hardware_.insert(shape.hardware);
  norms_.clear();
}

std::vector<Norms::Summary> Norms::summaries() const {
  // Of the loads that read the same in words, the best known one stands for all.
  std::map<std::pair<int, std::string>, Shape> shown;
  for (const auto& [shape, norm] : norms_) {
    Shape& best = shown.try_emplace({shape.hardware, in_words(shape)}, shape).first->second;
    if (norm.probes >= norms_.at(best).probes) best = shape;
  }
  std::vector<Summary> summaries;
  for (const auto& [name, shape] : shown) {
    v1::Expectation expectation;
    expectation.set_scope(shape.rail == kAll ? v1::SCOPE_NODE : v1::SCOPE_NETWORK);
    expectation.set_hardware(fleet_.hardware_names()[shape.hardware]);
    expectation.set_shape(name.second);
    expectation.set_bus_bandwidth(work_out(shape));
    expectation.set_probes(norms_.at(shape).probes);
    expectation.set_settled(is_settled(shape));
    summaries.push_back({shape, std::move(expectation)});
  }
  return summaries;
}

void Norms::save(v1::DiagnosisState& state) const {
  for (const auto& [shape, norm] : norms_) {
    v1::DiagnosisState::Norm& saved = *state.add_norms();
    saved.set_reach(static_cast<std::uint32_t>(shape.reach));
    saved.set_hardware(fleet_.hardware_names()[shape.hardware]);
    saved.set_rail(shape.rail);
    saved.set_tier(shape.tier);
    saved.set_size(shape.size);
    saved.set_load(shape.load);
    saved.set_bus_bandwidth(norm.value);
    saved.set_peak(norm.peak);
    saved.set_probes(norm.probes);
    saved.set_rounds(norm.rounds);
  }
  for (const int hardware : accepted_hardware_)
    state.add_accepted_hardware(fleet_.hardware_names()[hardware]);
}

void Norms::restore(const v1::DiagnosisState& state, Fleet& fleet) {
  for (const v1::DiagnosisState::Norm& saved : state.norms()) {
    const Shape shape{static_cast<Reach>(saved.reach()),
                      fleet.hardware_id(saved.hardware()),
                      saved.rail(),
                      saved.tier(),
                      saved.size(),
                      saved.load()};
    Norm& norm = norms_[shape];
    norm = {saved.bus_bandwidth(), saved.peak(), saved.probes(), static_cast<int>(saved.rounds())};
    if (!is_settled(shape, norm)) norm.samples = {static_cast<float>(norm.value)};
  }
  for (const std::string& hardware : state.accepted_hardware())
    accepted_hardware_.insert(fleet.hardware_id(hardware));
}

}  // namespace weft::diagnosis
