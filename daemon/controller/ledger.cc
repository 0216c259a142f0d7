#include "daemon/controller/ledger.h"

#include <spdlog/spdlog.h>

#include "common/text.h"

namespace weft::controller {
namespace {

std::string place_of(const v1::Finding& finding) {
  return fmt::format("{}\n{}\n{}\n{}\n{}", static_cast<int>(finding.part()), finding.node(),
                     finding.switch_name(), finding.has_gpu() ? std::to_string(finding.gpu()) : "",
                     finding.has_rail() ? std::to_string(finding.rail()) : "");
}

}  // namespace

Ledger::Ledger(Store& store) : store_(store), last_id_(store.last_finding_id()) {
  for (v1::FindingRecord& record : store.open_findings()) {
    const std::string place = place_of(record.finding());
    open_[place] = std::move(record);
  }
}

void Ledger::update(std::vector<v1::FindingRecord> present, double now) {
  auto before = std::exchange(open_, {});
  for (v1::FindingRecord& record : present) {
    v1::Finding& finding = *record.mutable_finding();
    const std::string place = place_of(finding);
    if (open_.contains(place)) continue;
    const auto known = before.extract(place);
    finding.set_id(known ? known.mapped().finding().id() : ++last_id_);
    if (finding.since() == 0) finding.set_since(known ? known.mapped().finding().since() : now);
    if (!known) spdlog::warn("finding {}: {}", finding.id(), printable(finding.summary()));
    if (!known || known.mapped().SerializeAsString() != record.SerializeAsString()) {
      unsaved_[finding.id()] = record;
    }
    open_[place] = std::move(record);
  }
  for (auto& [place, record] : before) {
    spdlog::info("finding {} has cleared", record.finding().id());
    record.set_closed_at(now);
    unsaved_[record.finding().id()] = record;
  }
}

void Ledger::write_changes() {
  for (const auto& [id, record] : unsaved_) store_.save_finding(record);
}

}  // namespace weft::controller
