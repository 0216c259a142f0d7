#include "daemon/diagnosis/report.h"

#include <fmt/format.h>

#include <ranges>

#include "common/text.h"
#include "common/topology/hostlist.h"
#include "daemon/diagnosis/evidence.h"
#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

v1::Part part_of(const Fault& fault) {
  const Part& part = fault.part;
  if (part.inside()) {
    if (part.where == kAll) return v1::PART_FLEET;
    return part.index == kAll || fault.tied ? v1::PART_NODE : v1::PART_GPU;
  }
  if (fault.tied || part.kind == Kind::kPair) return v1::PART_PATH;
  if (part.is_uplink()) return part.where == kAll ? v1::PART_PATH : v1::PART_UPLINK;
  if (part.kind == Kind::kSwitch) return v1::PART_SWITCH;
  if (part.where == kAll) return part.index == kAll ? v1::PART_FLEET : v1::PART_RAIL;
  return part.index == kAll ? v1::PART_NODE : v1::PART_NIC;
}

std::string some_of(const v1::Finding& finding) {
  constexpr std::size_t kLongest = 80;
  const std::string list = fold_hostlist({finding.nodes().begin(), finding.nodes().end()});
  return list.size() > kLongest ? fmt::format("{} nodes", finding.nodes_size()) : list;
}

std::string subject_of(const v1::Finding& finding, const Fault& fault, const Fleet& fleet) {
  const std::string rail = finding.has_rail() ? fmt::format(" on rail {}", finding.rail()) : "";
  switch (finding.part()) {
    case v1::PART_NIC: {
      const RailInfo* nic = fleet.node(fault.part.where).rail(fault.part.index);
      const bool is_named = nic != nullptr && !nic->name.empty();
      return fmt::format("NIC {} on {}", is_named ? nic->name : std::to_string(finding.rail()),
                         finding.node());
    }
    case v1::PART_GPU:
      return fmt::format("GPU {} on {}", finding.gpu(), finding.node());
    case v1::PART_NODE:
      return fmt::format(
          fmt::runtime(fault.part.inside() ? "The interconnect between the GPUs of {}"
                                           : "Every NIC on {}"),
          finding.node());
    case v1::PART_SWITCH:
      return fmt::format("Switch {}{}", finding.switch_name(), rail);
    case v1::PART_UPLINK:
      return fmt::format("The uplink of {}{}", finding.switch_name(), rail);
    case v1::PART_RAIL:
      return fmt::format("All of rail {}", finding.rail());
    case v1::PART_FLEET:
      return fault.part.inside() ? "The interconnect between GPUs in every node"
                                 : "The whole fleet";
    default:
      if (!fault.tied && fault.part.is_uplink()) return "The fabric between all leaves" + rail;
      return fmt::format("The path between {}{}", some_of(finding), rail);
  }
}

// Where all nodes are slow, there may be no peer or history to show it, but only the ports' rate.
std::string against_line_rate(const Fault& fault, const Fleet& fleet) {
  for (const v1::Evidence& probe : std::views::reverse(fault.evidence)) {
    if (probe.symptom() != v1::SYMPTOM_SLOW || probe.scope() != v1::SCOPE_NETWORK) continue;
    const int node = fleet.node_names().find(probe.ranks(0).node());
    const int rail = static_cast<int>(probe.ranks(0).index());
    const double line = node == kAll ? 0 : fleet.usual_line_rate(fleet.node(node).hardware, rail);
    if (line == 0) break;
    return fmt::format(", and {:.0f}% of its line rate", 100 * probe.bus_bandwidth() / line);
  }
  return "";
}

std::string summary_of(const v1::Finding& finding, const Fault& fault, const Fleet& fleet) {
  std::string text = subject_of(finding, fault, fleet);
  if (finding.symptom() == v1::SYMPTOM_SLOW) {
    text += fmt::format(" carries {:.0f}% of what it should", 100 * (1 - finding.loss()));
    if (fault.part.kind == Kind::kCapacity) text += " under load";
    if (fault.part.where == kAll) text += against_line_rate(fault, fleet);
  } else {
    text += finding.symptom() == v1::SYMPTOM_FAILS ? " makes probes fail" : " gives wrong data";
  }
  if (finding.intermittent()) text += " at times";
  const auto with_detail =
      std::find_if(fault.evidence.rbegin(), fault.evidence.rend(),
                   [](const v1::Evidence& evidence) { return !evidence.detail().empty(); });
  if (with_detail != fault.evidence.rend() && finding.symptom() != v1::SYMPTOM_SLOW)
    text += fmt::format(" ({})", with_detail->detail());
  if (finding.part() == v1::PART_PATH)
    text += fault.is_between_nodes() ? "; these nodes do well with other partners"
                                     : "; no single part accounts for it";
  return printable(text);
}

void place(v1::Finding& finding, const Fault& fault, const Fleet& fleet) {
  const Part& part = fault.part;
  finding.set_part(part_of(fault));
  if (condemns_node(fault)) finding.set_node(fleet.node_names()[part.where]);
  if (finding.part() == v1::PART_SWITCH || finding.part() == v1::PART_UPLINK)
    finding.set_switch_name(fleet.switch_names()[part.where]);
  if (finding.part() == v1::PART_GPU) finding.set_gpu(part.index);
  if (!part.inside() && part.index != kAll) finding.set_rail(part.index);
}

v1::Finding to_finding(const std::vector<const Fault*>& faults, const Fleet& fleet) {
  constexpr int kEvidenceShown = 24;
  const Fault& worst = *std::ranges::min(faults, {}, &Fault::level);
  v1::Finding finding;
  finding.set_id(worst.id);
  place(finding, worst, fleet);
  finding.set_symptom(symptom_of(worst.level));
  finding.set_loss(loss_of(worst.level));
  finding.set_since(std::ranges::min(faults, {}, &Fault::since)->since);
  finding.set_recurrences(worst.recurrences);
  // A noisy reading or two of a slight loss do not make it one that comes and goes.
  finding.set_intermittent(worst.intermittent && !worst.tied && worst.hits < 0.9 * worst.trials);
  std::vector<int> nodes;
  for (const Fault* fault : faults) {
    if (fault->part.index != worst.part.index) finding.clear_rail();
    const bool by_probes = fault->tied || fault->part.kind == Kind::kPair;
    std::ranges::copy(by_probes ? fault->nodes : fleet.members(fault->part),
                      std::back_inserter(nodes));
    for (const v1::Evidence& evidence : fault->evidence)
      if (finding.evidence_size() < kEvidenceShown) *finding.add_evidence() = evidence;
  }
  sort_unique(nodes);
  sort_by(nodes, [&](int node) { return fleet.node(node).order; });
  for (const int node : nodes) finding.add_nodes(fleet.node_names()[node]);
  finding.set_summary(summary_of(finding, worst, fleet));
  return finding;
}

}  // namespace

std::vector<v1::Finding> report(const Ledger& ledger, const Fleet& fleet) {
  std::map<std::uint64_t, std::vector<const Fault*>> by_id;
  for (const auto& [part, fault] : ledger.faults()) by_id[fault.id].push_back(&fault);
  std::vector<v1::Finding> findings;
  findings.reserve(by_id.size());
  for (const auto& [id, faults] : by_id) findings.push_back(to_finding(faults, fleet));
  return findings;
}

}  // namespace weft::diagnosis
