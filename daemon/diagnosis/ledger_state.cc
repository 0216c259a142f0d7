#include "daemon/diagnosis/ledger.h"
#include "daemon/diagnosis/sites.h"

namespace weft::diagnosis {

void Ledger::save(v1::DiagnosisState& state) const {
  state.set_last_finding_id(last_id_);
  for (const auto& [part, fault] : faults_) {
    v1::DiagnosisState::Fault& saved = *state.add_faults();
    saved.set_id(fault.id);
    *saved.mutable_site() = to_site(part, fleet_);
    saved.set_level(fault.level);
    saved.set_since(fault.since);
    saved.set_recurrences(fault.recurrences);
    saved.set_tied(fault.tied);
    saved.set_intermittent(fault.intermittent);
    saved.set_hits(fault.hits);
    saved.set_trials(fault.trials);
    for (const int node : fault.nodes) saved.add_nodes(fleet_.node_names()[node]);
    saved.mutable_evidence()->Add(fault.evidence.begin(), fault.evidence.end());
  }
  std::map<std::uint64_t, Part> by_age;
  for (const auto& [part, cleared] : cleared_) by_age[cleared.order] = part;
  for (const auto& [order, part] : by_age) {
    v1::DiagnosisState::Cleared& saved = *state.add_cleared();
    *saved.mutable_site() = to_site(part, fleet_);
    saved.set_times(cleared_.at(part).times);
  }
}

void Ledger::restore(const v1::DiagnosisState& state, Fleet& fleet) {
  last_id_ = state.last_finding_id();
  for (const v1::DiagnosisState::Fault& saved : state.faults()) {
    const Part part = from_site(saved.site(), fleet);
    Fault& fault = faults_[part];
    fault = {saved.id(),          part,         saved.level(),        saved.since(),
             saved.recurrences(), saved.tied(), saved.intermittent(), saved.hits(),
             saved.trials()};
    for (const std::string& node : saved.nodes()) fault.nodes.push_back(fleet.node_id(node));
    fault.evidence.assign(saved.evidence().begin(), saved.evidence().end());
  }
  for (const v1::DiagnosisState::Cleared& saved : state.cleared())
    cleared_[from_site(saved.site(), fleet)] = {saved.times(), ++closings_};
}

}  // namespace weft::diagnosis
