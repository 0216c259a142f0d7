#include "daemon/diagnosis/evidence.h"

#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

constexpr std::size_t kHitsShown = 5;
constexpr std::size_t kProofShown = 8;
constexpr std::size_t kEvidenceKept = 11;

v1::Evidence to_evidence(const Record& record, const Fleet& fleet) {
  v1::Evidence evidence;
  evidence.set_time(record.time);
  evidence.set_scope(record.group.inside() ? v1::SCOPE_NODE : v1::SCOPE_NETWORK);
  for (const Rank& rank : ranks_of(record.group, fleet)) {
    v1::Rank& added = *evidence.add_ranks();
    added.set_node(rank.node);
    added.set_index(rank.index);
  }
  evidence.set_bus_bandwidth(record.bandwidth);
  evidence.set_expected_bandwidth(record.expected);
  if (record.is_low()) evidence.set_symptom(symptom_of(record.level));
  evidence.set_detail(record.detail);
  return evidence;
}

}  // namespace

v1::Symptom symptom_of(double level) {
  if (is_measured(level)) return v1::SYMPTOM_SLOW;
  return level == kWrongData ? v1::SYMPTOM_WRONG_DATA : v1::SYMPTOM_FAILS;
}

std::vector<Rank> ranks_of(const Group& group, const Fleet& fleet) {
  std::vector<Rank> ranks;
  const Names& names = fleet.node_names();
  if (group.is_ring()) {
    for (const int gpu : fleet.node(group.nodes[0]).info.gpus)
      ranks.push_back({names[group.nodes[0]], gpu});
  } else if (group.inside()) {
    for (const int gpu : group.gpus) ranks.push_back({names[group.nodes[0]], gpu});
  } else {
    for (const int node : group.nodes) ranks.push_back({names[node], group.rail});
  }
  return ranks;
}

std::vector<v1::Evidence> evidence_for(const Fit& fit, const History& history, const Fleet& fleet) {
  std::vector<const Record*> shown;
  const std::size_t hits = std::min(kHitsShown, fit.hits.size());
  shown.reserve(kProofShown);
  for (std::size_t i = 0; i < hits; ++i)
    shown.push_back(
        fit.hits[i * (fit.hits.size() - 1) / std::max<std::size_t>(1, hits - 1)].record);
  for (std::size_t i = hits; i-- > 0;) {
    const Group& group = shown[i]->group;
    for (const int node : group.nodes) {
      const History::Log& log = history.log(node, group.rail);
      const auto good = std::ranges::find_if(log, [&](const auto& record) {
        return record->round >= fit.onset().round && !record->is_low() &&
               std::ranges::count(shown, record.get()) == 0;
      });
      if (good != log.end() && shown.size() < kProofShown) shown.push_back(good->get());
    }
  }
  sort_by(shown, [](const Record* record) { return record->round; });
  std::vector<v1::Evidence> evidence;
  evidence.reserve(shown.size());
  for (const Record* record : shown) evidence.push_back(to_evidence(*record, fleet));
  return evidence;
}

void add_evidence(std::vector<v1::Evidence>& evidence, const Record& record, const Fleet& fleet) {
  if (evidence.size() >= kEvidenceKept) evidence.erase(evidence.begin() + kProofShown);
  evidence.push_back(to_evidence(record, fleet));
}

}  // namespace weft::diagnosis
