#include "daemon/causes/explain.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/topology/hostlist.h"
#include "daemon/causes/plain_causes.h"

namespace weft::causes {
namespace {

constexpr size_t kMaxCauses = 12;
constexpr size_t kSampleSize = 64;  // nodes looked at for a finding that spans more
constexpr double kDaySeconds = 86400;

using Named = std::pair<std::string, const NodeRecord*>;

Focus focus_of(const v1::Finding& finding) {
  Focus focus;
  if (finding.has_rail()) focus.rail = finding.rail();
  if (finding.has_gpu()) focus.rail = finding.gpu();
  bool network = false, in_node = false;
  for (const v1::Evidence& evidence : finding.evidence()) {
    if (evidence.symptom() == v1::SYMPTOM_UNSPECIFIED) continue;
    (evidence.scope() == v1::SCOPE_NODE ? in_node : network) = true;
  }
  if (network || in_node) return {focus.rail, network, in_node};
  focus.network = finding.part() != v1::PART_GPU;
  focus.in_node = finding.part() == v1::PART_GPU || !finding.has_rail();
  return focus;
}

bool matters(const Key& key, const Focus& focus) {
  if (key.kind == Kind::kLocalTransport) return focus.in_node;
  return focus.covers(info(key.kind).level, key.index);
}

// By the leading number, which can have a fraction, and then by any others in the text.
bool is_lower(const std::string& value, const std::string& other) {
  const double difference =
      std::strtod(value.c_str(), nullptr) - std::strtod(other.c_str(), nullptr);
  return difference != 0 ? difference < 0 : natural_less(value, other);
}

// A port that is down is a cause on its face.
bool is_cause(const Key& key, const std::string& value, const std::string& better) {
  return key.kind != Kind::kPortState && value != better &&
         (!info(key.kind).only_lower || is_lower(value, better));
}

void add_trait_note(const NodeRecord& node, const Key& key, const std::string& remark,
                    Notes& notes) {
  const KindInfo& kind = info(key.kind);
  const std::string device = device_name(*node.inventory, kind.level, key.index);
  notes.add(fmt::format("the {}{}", kind.label, device.empty() ? "" : " of "), device, remark,
            kind.next_step);
}

void add_oddity(const NodeRecord& node, const Key& key, const std::string& usual, Notes& notes) {
  const std::string& value = node.now->at(key);
  add_trait_note(node, key,
                 fmt::format(" is {}, and its peers' is {}", contrast(key.kind, value, usual),
                             contrast(key.kind, usual, value)),
                 notes);
}

// Skips what is in `told`. True if anything has changed, told or not.
bool add_changes(const NodeRecord& node, const Traits& then, const Focus& focus,
                 const Oddities& told, Notes& notes) {
  bool changed = false;
  for (const auto& [key, old] : then) {
    const auto now = node.now->find(key);
    if (now == node.now->end() || !is_cause(key, now->second, old) || !matters(key, focus))
      continue;
    changed = true;
    if (told.contains(key) && told.at(key).usual == old) continue;
    add_trait_note(
        node, key,
        fmt::format(" was {} when healthy, and is now {}", contrast(key.kind, old, now->second),
                    contrast(key.kind, now->second, old)),
        notes);
  }
  return changed;
}

std::vector<v1::Cause> node_causes(Fleet& fleet, const NodeRecord& node, const v1::Finding& finding,
                                   const Focus& focus) {
  Notes notes;
  add_plain_causes(node, focus, finding.has_node(), notes);
  // A path's nodes are compared with each other instead.
  const Oddities none;
  const Oddities& oddities = finding.part() == v1::PART_PATH ? none : fleet.oddities(node);
  for (const auto& [key, oddity] : oddities) {
    if (is_cause(key, node.now->at(key), oddity.usual) && matters(key, focus)) {
      add_oddity(node, key, oddity.usual, notes);
    }
  }
  const bool changed = node.healthy && add_changes(node, *node.healthy, focus, oddities, notes);
  // A finding takes a few rounds, in which the change that caused it can pass for healthy.
  if (!changed && node.earlier && finding.since() - node.healthy_since < kDaySeconds) {
    add_changes(node, *node.earlier, focus, oddities, notes);
  }
  add_reported_signs(*node.inventory, focus, notes);
  return notes.causes();
}

// The finding's nodes, or an even sample of them. Sets `total` to how many it has.
std::vector<Named> nodes_of(Fleet& fleet, const v1::Finding& finding, size_t& total) {
  std::vector<const std::string*> names;
  for (const auto& name : finding.nodes()) names.push_back(&name);
  if (names.empty() && (finding.part() == v1::PART_FLEET || finding.part() == v1::PART_RAIL)) {
    for (const auto& entry : fleet.nodes()) names.push_back(&entry.first);
  }
  total = names.size();
  std::set<std::string> chosen;
  const size_t count = std::min(total, kSampleSize);
  for (size_t i = 0; i < count; ++i) chosen.insert(*names[i * total / count]);
  for (const v1::Evidence& evidence : finding.evidence()) {
    if (finding.part() != v1::PART_PATH || evidence.symptom() == v1::SYMPTOM_UNSPECIFIED) continue;
    for (const v1::Rank& rank : evidence.ranks()) {
      if (chosen.size() < 2 * kSampleSize) chosen.insert(rank.node());
    }
  }
  std::vector<Named> nodes;
  for (const auto& name : chosen) {
    if (const NodeRecord* node = fleet.find(name)) nodes.emplace_back(name, node);
  }
  return nodes;
}

// What divides a path's nodes into sets.
std::vector<v1::Cause> differences(const std::vector<Named>& nodes, const Focus& focus) {
  std::map<Key, std::map<std::string, std::vector<std::string>>> holders;
  for (const auto& [name, node] : nodes) {
    for (const auto& [key, value] : *node->now) {
      if (key.kind != Kind::kPortState && matters(key, focus)) holders[key][value].push_back(name);
    }
  }
  Notes notes;
  for (const auto& [key, by_value] : holders) {
    if (by_value.size() < 2) continue;
    std::vector<std::string> sets;
    const std::string* other = &by_value.rbegin()->first;
    for (const auto& [value, names] : by_value) {
      sets.push_back(
          fmt::format("{} on {}", contrast(key.kind, value, *other), fold_hostlist(names)));
      other = &value;
    }
    sets.resize(std::min<size_t>(sets.size(), 4));
    add_trait_note(*nodes.front().second, key, fmt::format(" differs: {}", fmt::join(sets, "; ")),
                   notes);
  }
  return notes.causes();
}

// The causes that many of the nodes have, or any of a path's.
std::vector<v1::Cause> shared_causes(Fleet& fleet, const v1::Finding& finding, const Focus& focus) {
  size_t total = 0;
  const std::vector<Named> nodes = nodes_of(fleet, finding, total);
  std::vector<v1::Cause> distinct;
  std::map<std::string, std::vector<std::string>> holders;
  for (const auto& [name, node] : nodes) {
    for (auto& cause : node_causes(fleet, *node, finding, focus)) {
      auto& names = holders[cause.text()];
      names.push_back(name);
      if (names.size() == 1) distinct.push_back(std::move(cause));
    }
  }
  const bool path = finding.part() == v1::PART_PATH;
  std::vector<v1::Cause> causes = path ? differences(nodes, focus) : std::vector<v1::Cause>();
  for (const v1::Cause& cause : distinct) {
    const auto& names = holders.at(cause.text());
    if (!path && 4 * names.size() < nodes.size()) continue;
    const std::string who = total > kSampleSize
                                ? fmt::format("{} of {} sampled nodes", names.size(), nodes.size())
                                : fold_hostlist(names);
    causes.push_back(make_cause(fmt::format("on {}: {}", who, cause.text()), cause.next_step()));
  }
  return causes;
}

void add_failure(const v1::Finding& finding, std::vector<v1::Cause>& causes) {
  const v1::Evidence* latest = nullptr;
  for (const v1::Evidence& evidence : finding.evidence()) {
    if (evidence.symptom() != v1::SYMPTOM_FAILS) continue;
    if (latest == nullptr || evidence.time() >= latest->time()) latest = &evidence;
  }
  if (latest == nullptr) return;
  const std::string detail = latest->detail().empty() ? "" : ": " + latest->detail();
  causes.push_back(
      latest->scope() == v1::SCOPE_NODE
          ? make_cause(
                "a probe inside the node failed, with no network involved" + detail,
                "Check nvidia-fabricmanager, the NVLink bridges, and `dmesg` for Xid errors.")
          : make_cause(
                "a probe between nodes failed" + detail,
                "If it got past start-up, check firewalls on every port and the MTU along the "
                "path; if not, routes and addresses."));
}

}  // namespace

std::vector<v1::Cause> explain_finding(Fleet& fleet, const v1::Finding& finding) {
  const Focus focus = focus_of(finding);
  std::vector<v1::Cause> causes;
  if (!finding.has_node()) {
    causes = shared_causes(fleet, finding, focus);
  } else if (const NodeRecord* node = fleet.find(finding.node())) {
    causes = node_causes(fleet, *node, finding, focus);
  }
  causes.resize(std::min(causes.size(), kMaxCauses));
  add_failure(finding, causes);
  return causes;
}

std::vector<v1::Cause> passive_signs(Fleet& fleet, const NodeRecord& node) {
  Notes notes;
  add_reported_signs(*node.inventory, {}, notes);
  for (const auto& [key, oddity] : fleet.oddities(node)) {
    // One peer is no majority.
    if (info(key.kind).sign && oddity.peers > 1 && natural_less(node.now->at(key), oddity.usual)) {
      add_oddity(node, key, oddity.usual, notes);
    }
  }
  return notes.causes();
}

}  // namespace weft::causes
