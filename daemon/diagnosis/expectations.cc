#include "daemon/diagnosis/expectations.h"

#include <bit>
#include <limits>

#include "common/text.h"
#include "daemon/diagnosis/sites.h"
#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

// A longer path costs a few percent by design, and passes a NIC's loss on in full.
constexpr double kPathOverhead = 0.08;

bool has_figure(const Reading& reading) {
  return reading.kind == Reading::Kind::kMeasured && std::isnormal(float(reading.bus_bandwidth)) &&
         reading.bus_bandwidth > 0;
}

float headroom_between(double own, double expected) {
  const double headroom = own > 0 && expected > 0 ? std::log(own / expected) : 0;
  return headroom < kPathOverhead ? 0 : static_cast<float>(headroom);
}

std::optional<double> level_of(const Reading& reading, double expected) {
  if (reading.kind == Reading::Kind::kFailed) return kFailed;
  if (reading.kind == Reading::Kind::kWrongData) return kWrongData;
  if (!has_figure(reading) || expected == 0) return {};
  return std::clamp(std::log(reading.bus_bandwidth / expected), kLowestMeasured, 0.0);
}

}  // namespace

Shape Expectations::end_shape(const Group& group, int node) const {
  const int hardware = fleet_.node(node).hardware;
  if (group.is_ring())
    return {Reach::kRing, hardware, kAll, 0, static_cast<int>(fleet_.node(node).info.gpus.size())};
  if (group.inside()) {
    // Bridges and sockets make pairs differ. Where no other nodes show how, pairs equally far
    // apart in the numbering are taken as peers.
    const auto [a, b] = group.gpus;
    if (fleet_.population(hardware) >= 3) return {Reach::kGpuPair, hardware, kAll, 0, a, b};
    const auto distance = std::bit_width(static_cast<unsigned>(a ^ b));
    return {Reach::kGpuPair, hardware, kAll, 0, kAll, static_cast<int>(distance)};
  }
  const Reach reach = fleet_.node(node).leaf() == kAll ? Reach::kUnplaced : Reach::kLeaf;
  return {reach, hardware, group.rail, 0, static_cast<int>(group.nodes.size())};
}

Shape Expectations::hop_shape(const Group& group, int where) const {
  const int node =
      *std::ranges::find_if(group.nodes, [&](int id) { return fleet_.node(id).is_under(where); });
  const FabricSwitch& at = fleet_.switch_at(where);
  return {Reach::kUplink, fleet_.node(node).hardware,          group.rail, at.tier,
          at.size,        loads_.at({where, group.rail}).flows};
}

// A reading is a lower bound for each side of its path. One flow may get more than its share of
// an uplink, so it counts for no more than their mean.
Expectations::Samples Expectations::samples_from(const Group& group, double bandwidth) const {
  Samples samples;
  const auto crossed = crossed_by(group, fleet_);
  for (const int node : group.nodes) {
    const std::pair sample(end_shape(group, node), bandwidth);
    if (crossed.empty() && std::ranges::count(samples, sample) == 0) samples.push_back(sample);
  }
  for (const int where : crossed) {
    const Load& load = loads_.at({where, group.rail});
    if (load.measured == load.flows || load.flows > 16 * (load.flows - load.measured))
      samples.emplace_back(hop_shape(group, where), std::min(bandwidth, load.carried / load.flows));
  }
  return samples;
}

std::vector<int> Expectations::learn(const Round& round, const std::vector<Reading>& readings) {
  struct Lesson {
    std::vector<float> readings;
    std::vector<int> nodes;
  };
  std::map<Shape, Lesson> lessons;
  for (std::size_t i = 0; i < readings.size(); ++i) {
    const PlannedProbe& probe = round.probes[i];
    if (!has_figure(readings[i])) continue;
    for (const auto& [shape, sample] : samples_from(probe.group, readings[i].bus_bandwidth)) {
      if (!probe.routine && norms_.expected(shape) > 0) continue;
      Lesson& lesson = lessons[shape];
      lesson.readings.push_back(static_cast<float>(sample));
      lesson.nodes.insert(lesson.nodes.end(), probe.group.nodes.begin(), probe.group.nodes.end());
    }
  }
  std::vector<int> wanted;
  for (const auto& [shape, lesson] : lessons) {
    if (norms_.learn(shape, lesson.readings, noise_.scatter(shape.rail == kAll, shape.is_loaded())))
      wanted.insert(wanted.end(), lesson.nodes.begin(), lesson.nodes.end());
  }
  sort_unique(wanted);
  return wanted;
}

void Expectations::expect(Record& record, const Jobs& jobs) const {
  const Group& group = record.group;
  const auto crossed = crossed_by(group, fleet_);
  double expected = std::numeric_limits<double>::infinity();
  std::array<double, 3> ends{};
  for (std::size_t i = 0; i < group.nodes.size(); ++i) {
    ends[i] = norms_.expected(end_shape(group, group.nodes[i]));
    if (ends[i] > 0 || crossed.empty()) expected = std::min(expected, ends[i]);
    record.shared |= !group.inside() && jobs.anywhere && fleet_.node(group.nodes[i]).leaf() == kAll;
  }
  for (const int where : crossed)
    expected = std::min(expected, norms_.expected(hop_shape(group, where)));
  record.expected = static_cast<float>(expected);

  for (std::size_t i = 0; i < group.nodes.size(); ++i)
    record.headroom[i] = headroom_between(ends[i], expected);
  for (const int where : crossed) {
    const Shape shape = hop_shape(group, where);
    Shape full = shape;
    full.load = std::max(shape.size, shape.load);
    const double share = norms_.expected(full) * full.load / shape.load;
    float headroom = expected > 0 && share > expected ? float(std::log(share / expected)) : 0;
    // With flows withdrawn, the uplink was not tried as hard as was meant.
    const Load& load = loads_.at({where, group.rail});
    headroom += float(std::log(1.0 * load.flows / std::max(1, load.flows - load.withdrawn)));
    const double mean = load.carried / load.flows;
    record.hops.push_back(
        {where, headroom, mean < expected ? float(std::log(mean / expected)) : 0});
    record.loaded |= shape.is_loaded();
    record.shared |= jobs.under(where);
  }
  apply_allowances(record);
}

void Expectations::apply_allowances(Record& record) const {
  double allowed = 0;
  for (const auto& [part, level] : allowances_)
    if (const auto headroom = headroom_of(part, record, fleet_))
      allowed = std::min(allowed, predicted(level, *headroom));
  if (allowed == 0) return;
  record.expected *= static_cast<float>(std::exp(allowed));
  for (float& headroom : record.headroom) headroom -= static_cast<float>(allowed);
}

Expectations::Judged Expectations::judge(const Round& round, const std::vector<Reading>& readings,
                                         const Moment& now) {
  loads_.clear();
  for (std::size_t i = 0; i < readings.size(); ++i) {
    const Group& group = round.probes[i].group;
    for (const int where : crossed_by(group, fleet_)) {
      Load& load = loads_[{where, group.rail}];
      ++load.flows;
      load.measured += has_figure(readings[i]);
      if (has_figure(readings[i])) load.carried += readings[i].bus_bandwidth;
      load.withdrawn += readings[i].kind == Reading::Kind::kNoEvidence;
    }
  }
  norms_.start_round();
  Judged judged{.wanted_again = learn(round, readings)};
  norms_.start_round();
  for (std::size_t i = 0; i < readings.size(); ++i) {
    auto record =
        std::make_shared<Record>(Record{round.probes[i].group, now.round, now.time, now.clock});
    expect(*record, round.jobs);
    const auto level = level_of(readings[i], record->expected);
    if (!level) continue;
    record->level = static_cast<float>(*level);
    record->bandwidth = is_measured(*level) ? static_cast<float>(readings[i].bus_bandwidth) : 0;
    record->shared &= is_measured(*level);  // traffic slows a probe, but does not break it
    record->noise = static_cast<float>(noise_.scatter(record->group.inside(), record->loaded));
    record->stray_rate =
        static_cast<float>(std::clamp(noise_.stray_rate(record->group.inside()), 0.01, 0.15));
    if (readings[i].starved && record->is_low()) continue;
    if (record->is_low()) record->detail = printable(readings[i].detail.substr(0, 200));
    judged.records.push_back(std::move(record));
  }
  return judged;
}

bool Expectations::is_calibrated(const Group& group) const {
  return norms_.is_settled(end_shape(group, group.nodes[0]));
}

std::vector<v1::Expectation> Expectations::list() const {
  std::vector<v1::Expectation> expectations;
  for (auto& [shape, expectation] : norms_.summaries()) {
    expectation.set_noise(noise_.scatter(shape.rail == kAll, shape.is_loaded()));
    expectations.push_back(std::move(expectation));
  }
  return expectations;
}

void Expectations::save(v1::DiagnosisState& state) const {
  norms_.save(state);
  for (const auto& [part, level] : allowances_) {
    v1::DiagnosisState::Allowance& saved = *state.add_allowances();
    *saved.mutable_site() = to_site(part, fleet_);
    saved.set_level(level);
  }
}

void Expectations::restore(const v1::DiagnosisState& state, Fleet& fleet) {
  norms_.restore(state, fleet);
  for (const auto& saved : state.allowances()) allow(from_site(saved.site(), fleet), saved.level());
}

}  // namespace weft::diagnosis
