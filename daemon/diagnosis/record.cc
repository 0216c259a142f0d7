#include "daemon/diagnosis/record.h"

namespace weft::diagnosis {
namespace {

bool passes_inside(const Part& part, const Group& group) {
  if (part.where != kAll && part.where != group.nodes[0]) return false;
  if (group.is_ring()) return true;
  return part.kind == Kind::kGpu &&
         (part.index == kAll || part.index == group.gpus[0] || part.index == group.gpus[1]);
}

bool passes_switch(int where, const Record& record, const Fleet& fleet) {
  return std::ranges::any_of(record.group.nodes, [&](int id) {
    const Node& node = fleet.node(id);
    return node.leaf() == where || (!record.hops.empty() && node.is_under(where));
  });
}

std::vector<Part> parts_inside(const Group& group, const Fleet& fleet) {
  const int id = group.nodes[0];
  const std::vector<int>& gpus = fleet.node(id).info.gpus;
  const bool has_pairs = gpus.size() > 2;
  std::vector<Part> parts;
  for (const int where : {id, kAll}) {
    if (where == kAll && fleet.nodes_with_gpus() < 2) break;
    parts.push_back({Kind::kGpu, where});
    if (has_pairs && group.is_ring()) parts.push_back({Kind::kRing, where});
  }
  for (const int gpu : gpus) {
    const Part part{Kind::kGpu, id, gpu};
    if (has_pairs && passes_inside(part, group)) parts.push_back(part);
  }
  return parts;
}

}  // namespace

absl::InlinedVector<int, 4> crossed_by(const Group& group, const Fleet& fleet) {
  absl::InlinedVector<int, 4> crossed;
  for (const int id : group.nodes) {
    for (const int where : fleet.node(id).above) {
      const auto under = [&](int other) { return fleet.node(other).is_under(where); };
      if (std::ranges::all_of(group.nodes, under)) break;
      if (std::ranges::count(crossed, where) == 0) crossed.push_back(where);
    }
  }
  return crossed;
}

std::optional<double> headroom_of(const Part& part, const Record& record, const Fleet& fleet) {
  const Group& group = record.group;
  if (part.inside() != group.inside()) return {};
  if (part.inside()) return passes_inside(part, group) ? std::optional(0.0) : std::nullopt;
  if (!part.on_rail(group.rail)) return {};

  std::optional<double> least;
  const auto consider = [&](double room) { least = std::min(room, least.value_or(room)); };
  if (part.is_uplink()) {
    for (const Hop& hop : record.hops)
      if (part.where == kAll || part.where == hop.where) consider(hop.headroom);
    if (!least || part.kind == Kind::kCapacity) return least;
    least.reset();
  }
  if (part.kind == Kind::kSwitch && !passes_switch(part.where, record, fleet)) return {};
  if (part.kind == Kind::kPair && !(group.has(part.where) && group.has(part.other))) return {};
  for (std::size_t i = 0; i < group.nodes.size(); ++i)
    if (part.kind != Kind::kNic || part.where == kAll || part.where == group.nodes[i])
      consider(record.headroom[i]);
  return least;
}

std::vector<Part> parts_of(const Record& record, const Fleet& fleet) {
  const Group& group = record.group;
  if (group.inside()) return parts_inside(group, fleet);

  std::vector<Part> parts;
  parts.reserve(24);
  const bool several_rails = fleet.rails().size() > 1;
  const auto add = [&](Kind kind, int where) {
    if (std::ranges::count(parts, Part{kind, where}) > 0) return;
    parts.push_back({kind, where});
    if (several_rails) parts.push_back({kind, where, group.rail});
  };
  for (const int id : group.nodes) {
    const Node& node = fleet.node(id);
    parts.push_back({Kind::kNic, id, group.rail});
    if (node.info.rails.size() > 1) parts.push_back({Kind::kNic, id});
    for (const int where : node.above)
      if (!fleet.holds_all(where) && passes_switch(where, record, fleet)) add(Kind::kSwitch, where);
  }
  for (const Hop& hop : record.hops) {
    for (const int where : {hop.where, kAll}) {
      add(Kind::kUplink, where);
      if (record.loaded && is_measured(record.level)) add(Kind::kCapacity, where);
    }
  }
  add(Kind::kNic, kAll);
  for (const int a : group.nodes)
    for (const int b : group.nodes)
      if (a < b) parts.push_back({Kind::kPair, a, group.rail, b});
  return parts;
}

}  // namespace weft::diagnosis
