#pragma once

#include <vector>

#include "daemon/diagnosis/fit.h"

namespace weft::diagnosis {

v1::Symptom symptom_of(double level);
std::vector<Rank> ranks_of(const Group& group, const Fleet& fleet);

// A few of the fit's hits, from first to last, and good probes that clear their other nodes.
std::vector<v1::Evidence> evidence_for(const Fit& fit, const History& history, const Fleet& fleet);

// Adds a later probe, in place of the oldest such one once there are enough.
void add_evidence(std::vector<v1::Evidence>& evidence, const Record& record, const Fleet& fleet);

}  // namespace weft::diagnosis
