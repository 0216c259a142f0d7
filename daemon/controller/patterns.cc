#include "daemon/controller/patterns.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>

namespace weft::controller {
namespace {

constexpr const char* kNothingWithin = "it has fewer than two GPUs, so no link within";

bool has_gpus(const Node& node) { return node.inventory().backend() == v1::BACKEND_NCCL; }

std::string hardware_of(const Group& group) {
  std::set<std::string> kinds;
  for (const auto& member : group.members) kinds.insert(member.node->inventory().hardware());
  return absl::StrJoin(kinds, " with ");
}

}  // namespace

int PlannedGroup::ranks() const {
  size_t count = 0;
  for (const auto& member : group.members) count += std::max<size_t>(member.gpus.size(), 1);
  return static_cast<int>(count);
}

v1::RunGroup PlannedGroup::describe(std::uint64_t id, size_t stage) const {
  v1::RunGroup described;
  described.set_id(id);
  described.set_stage(stage);
  described.set_nodes(group.hostlist());
  if (group.rail) described.set_rail(*group.rail);
  described.set_label(label);
  described.set_peers(peers);
  return described;
}

Schedule::Schedule(const std::vector<Node*>& nodes, const v1::SweepRequest& request,
                   const Topology& topology)
    : request_(request) {
  if (!v1::Pattern_IsValid(request.pattern())) {
    throw std::invalid_argument("this controller does not know that pattern; upgrade it");
  }
  const bool by_rail =
      request.pattern() != v1::PATTERN_ALL && request.pattern() != v1::PATTERN_NODE;
  if (request.has_rail() && !by_rail) {
    throw std::invalid_argument("--rail needs the pattern rails, pairs, all-pairs or leaves");
  }
  admit(nodes, topology);
  std::erase_if(pools_, [this](const auto& entry) {
    const Nodes& pool = entry.second.nodes;
    const bool needs_partner =
        request_.pattern() != v1::PATTERN_NODE &&
        (request_.pattern() != v1::PATTERN_ALL || pool.front()->usable_gpus().size() < 2);
    if (pool.size() > 1 || !needs_partner) return false;
    left_out_[pool.front()] = "it has no partner to measure with";
    return true;
  });
  for (const auto& [key, pool] : pools_) {
    nodes_.insert(nodes_.end(), pool.nodes.begin(), pool.nodes.end());
    stages_ = std::max(stages_, stages_of(pool));
  }
}

// Empty for a node that can take part now.
std::string Schedule::absence(const Node& node) const {
  if (!node.online()) return "offline";
  if (node.inventory().stuck_worker()) return "an earlier worker cannot be killed";
  if (node.busy() && !request_.forced()) {
    return "busy: " + absl::StrJoin(node.occupancy.reasons(), "; ");
  }
  if (node.stored.paused() && request_.nodes().empty()) return "paused";
  if (has_gpus(node) && node.usable_gpus().empty()) return "no GPU can be used";
  return "";
}

Schedule::Nodes Schedule::present(Nodes nodes) const {
  std::erase_if(nodes, [this](const Node* node) { return !absence(*node).empty(); });
  return nodes;
}

std::vector<int> Schedule::rails_of(const Node& node) const {
  std::vector<int> rails;
  for (const v1::Rail& rail : node.inventory().rails()) {
    if (rail.unusable().empty() && (!request_.has_rail() || rail.index() == request_.rail())) {
      rails.push_back(static_cast<int>(rail.index()));
    }
  }
  return rails;
}

void Schedule::admit(const Nodes& nodes, const Topology& topology) {
  const v1::Pattern pattern = request_.pattern();
  const Leaves leaves = pattern == v1::PATTERN_LEAVES ? leaves_of(topology) : Leaves();
  const auto obstacle = [&](const Node& node) -> std::string {
    if (pattern == v1::PATTERN_NODE && node.inventory().gpus_size() < 2) return kNothingWithin;
    if (std::string reason = absence(node); !reason.empty()) return reason;
    if (pattern == v1::PATTERN_ALL) return "";
    if (pattern == v1::PATTERN_NODE) {
      return node.usable_gpus().size() < 2 ? "only one of its GPUs can be used" : "";
    }
    if (rails_of(node).empty()) return "it has no such rail that can be used";
    if (pattern != v1::PATTERN_LEAVES || leaves.contains(node.name)) return "";
    return "its switch is unknown; give the controller --topology";
  };
  std::map<std::pair<std::string, std::string>, size_t> positions;
  for (Node* node : nodes) {
    if (std::string reason = obstacle(*node); !reason.empty()) {
      left_out_[node] = std::move(reason);
      continue;
    }
    const std::string& key = node->inventory().pairing_key();
    Pool& pool = pools_[key];
    pool.nodes.push_back(node);
    if (pattern != v1::PATTERN_LEAVES) continue;
    const std::string& leaf = leaves.at(node->name);
    const auto [position, is_new] = positions.try_emplace({key, leaf}, pool.leaves.size());
    if (is_new) pool.leaves.push_back({leaf});
    pool.leaves[position->second].nodes.push_back(node);
  }
}

size_t Schedule::stages_of(const Pool& pool) const {
  if (request_.pattern() == v1::PATTERN_LEAVES) return std::min<size_t>(pool.leaves.size(), 3);
  if (request_.pattern() != v1::PATTERN_ALL_PAIRS) return 1;
  return pool.nodes.size() - 1 + pool.nodes.size() % 2;
}

void Schedule::note_dropouts(size_t stage) {
  for (const Node* node : nodes_) {
    if (const std::string reason = absence(*node); !reason.empty()) {
      left_out_.emplace(node, fmt::format("{}, at stage {} of {}", reason, stage + 1, stages_));
    }
  }
}

std::vector<v1::SkippedNodes> Schedule::skipped() const {
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const auto& [node, reason] : left_out_) by_reason[reason].push_back(node->name);
  std::vector<v1::SkippedNodes> list;
  for (auto& [reason, names] : by_reason) {
    v1::SkippedNodes& entry = list.emplace_back();
    entry.set_nodes(fold_hostlist(std::move(names)));
    entry.set_reason(reason);
    entry.set_inapplicable(reason == kNothingWithin);
  }
  return list;
}

std::vector<PlannedGroup> Schedule::stage(size_t index) const {
  std::vector<PlannedGroup> groups;
  for (const auto& [key, pool] : pools_) {
    if (index >= stages_of(pool)) continue;
    switch (request_.pattern()) {
      case v1::PATTERN_NODE:
        for (Node* node : present(pool.nodes)) add_whole({node}, groups);
        break;
      case v1::PATTERN_RAILS:
      case v1::PATTERN_PAIRS:
        add_rails(present(pool.nodes), request_.pattern() == v1::PATTERN_PAIRS, "", key, groups);
        break;
      case v1::PATTERN_ALL_PAIRS:
        add_tournament(pool.nodes, index, groups);
        break;
      case v1::PATTERN_LEAVES:
        add_leaves(pool.leaves, index, groups);
        break;
      default:
        add_whole(present(pool.nodes), groups);
    }
  }
  return groups;
}

// All GPUs of the nodes, as a job would see them.
void Schedule::add_whole(const Nodes& nodes, std::vector<PlannedGroup>& groups) const {
  PlannedGroup whole;
  for (Node* node : nodes) whole.group.members.push_back({node, node->usable_gpus()});
  if (whole.ranks() < 2) return;
  // Open MPI's own tuning often shows half of a link, so MPI keeps Weft's.
  whole.group.site_tuned = has_gpus(*nodes.front());
  if (request_.pattern() == v1::PATTERN_NODE) {
    whole.peers = fmt::format("{} GPUs of {}", whole.ranks(), hardware_of(whole.group));
  }
  groups.push_back(std::move(whole));
}

void Schedule::add_rails(const Nodes& nodes, bool in_pairs, const std::string& label,
                         const std::string& kind, std::vector<PlannedGroup>& groups) const {
  std::map<int, Nodes> by_rail;
  for (Node* node : nodes) {
    for (const int rail : rails_of(*node)) by_rail[rail].push_back(node);
  }
  for (const auto& [rail, members] : by_rail) {
    for (auto first = members.begin(); members.end() - first > 1;) {
      // An odd node joins the last pair.
      const auto last = in_pairs && members.end() - first > 3 ? first + 2 : members.end();
      Group group = Group::on_rail({first, last}, rail);
      // Rails of one node can differ by design, and their line rates then say so.
      const auto& rails = (*first)->inventory().rails();
      const double rate = std::ranges::find(rails, rail, &v1::Rail::index)->line_rate();
      std::string peers = fmt::format("{}: {} at {:.3g}", kind, hardware_of(group), rate);
      groups.push_back({std::move(group), label, std::move(peers)});
      first = last;
    }
  }
}

// Seats around a table, one of which stays put. With an odd number of nodes it is empty.
void Schedule::add_tournament(const Nodes& nodes, size_t round,
                              std::vector<PlannedGroup>& groups) const {
  const size_t turning = nodes.size() - 1 + nodes.size() % 2;
  for (size_t step = 0; step <= turning / 2; ++step) {
    const size_t one = (round + step) % turning;
    const size_t other = step == 0 ? turning : (round + turning - step) % turning;
    if (other == nodes.size()) continue;
    add_rails(present({nodes[std::min(one, other)], nodes[std::max(one, other)]}), false, "",
              "pair", groups);
  }
}

// After the stage within leaves, each leaf meets its neighbour on either side with all of its
// nodes at once. That loads its uplinks fully, and the second meeting tells whose are slow.
void Schedule::add_leaves(const std::vector<Leaf>& leaves, size_t index,
                          std::vector<PlannedGroup>& groups) const {
  if (index == 0) {
    for (const Leaf& leaf : leaves) {
      add_rails(present(leaf.nodes), true, "within " + leaf.name, "within", groups);
    }
    return;
  }
  const size_t end = leaves.size() - (leaves.size() % 2 == 0 ? 0 : 1);
  for (size_t first = index - 1; first < end; first += 2) {
    const Leaf& one = leaves[first];
    const Leaf& other = leaves[(first + 1) % leaves.size()];
    const Nodes here = present(one.nodes);
    const Nodes there = present(other.nodes);
    const size_t load = std::min(here.size(), there.size());
    for (size_t pair = 0; pair < load; ++pair) {
      add_rails({here[pair], there[pair]}, false,
                fmt::format("between {} and {}", one.name, other.name),
                fmt::format("between, {} at once", load), groups);
    }
  }
}

}  // namespace weft::controller
