#pragma once

#include "daemon/diagnosis/fleet.h"

namespace weft::diagnosis {

// Parts are saved by name, as numbers last only for one run.
inline v1::DiagnosisState::Site to_site(const Part& part, const Fleet& fleet) {
  const bool is_switch = part.kind == Kind::kSwitch || part.is_uplink();
  v1::DiagnosisState::Site site;
  site.set_kind(static_cast<std::uint32_t>(part.kind));
  site.set_index(part.index);
  if (part.where != kAll)
    site.set_where((is_switch ? fleet.switch_names() : fleet.node_names())[part.where]);
  if (part.other != kAll) site.set_other(fleet.node_names()[part.other]);
  return site;
}

inline Part from_site(const v1::DiagnosisState::Site& site, Fleet& fleet) {
  Part part{static_cast<Kind>(site.kind()), kAll, site.index()};
  const bool is_switch = part.kind == Kind::kSwitch || part.is_uplink();
  if (!site.where().empty())
    part.where = is_switch ? fleet.switch_id(site.where()) : fleet.node_id(site.where());
  if (!site.other().empty()) part.other = fleet.node_id(site.other());
  return part;
}

}  // namespace weft::diagnosis
