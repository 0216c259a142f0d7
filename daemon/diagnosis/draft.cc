#include "daemon/diagnosis/draft.h"

#include <limits>

namespace weft::diagnosis {
namespace {

constexpr int kPartnersWeighed = 48;
constexpr int kNeighbours = 4;
constexpr double kImpossible = std::numeric_limits<double>::infinity();

}  // namespace

Draft::Draft(const Fleet& fleet, const History& history, std::vector<int> idle, Jobs jobs,
             const std::vector<Question>& questions, std::mt19937& random)
    : fleet_(fleet),
      history_(history),
      random_(random),
      idle_(std::move(idle)),
      position_(fleet.size(), kAll),
      taken_(fleet.size()),
      gpus_taken_(fleet.size()),
      doubted_(fleet.size()),
      faulty_(fleet.size()),
      cut_off_(fleet.size()),
      round_{.jobs = std::move(jobs)} {
  std::ranges::sort(idle_, {}, [&](int node) { return fleet.node(node).order; });
  for (const int node : idle_) {
    std::vector<int>& alike = idle_by_key_[fleet.node(node).key];
    position_[node] = static_cast<int>(alike.size());
    alike.push_back(node);
  }
  for (const Question& question : questions) mark(question);
}

void Draft::mark(const Question& question) {
  const Part& part = question.part;
  if (part.inside() || part.where == kAll || part.kind == Kind::kPair) return;
  const RailSet rails = part.index == kAll ? RailSet().set() : RailSet().set(part.index);
  for (const int node : fleet_.members(part)) {
    if (part.kind == Kind::kNic) (question.is_named ? faulty_ : doubted_)[node] |= rails;
    if (question.is_named && part.kind != Kind::kCapacity) cut_off_[node] |= rails;
  }
}

bool Draft::is_free(int node, int rail) const {
  if (!is_idle(node)) return false;
  if (rail == kAll) return !gpus_taken_[node] && fleet_.node(node).info.gpus.size() > 1;
  return !taken_[node][rail] && fleet_.node(node).rail(rail) != nullptr;
}

int Draft::flows(int where, int rail) const {
  const auto found = flows_.find({where, rail});
  return found == flows_.end() ? 0 : found->second;
}

bool Draft::is_full(int where, int rail) const {
  return where != kAll && flows(where, rail) >= fleet_.switch_at(where).light_load();
}

std::vector<int> Draft::candidates(int node, bool near) {
  const std::vector<int>& alike = idle_by_key_[fleet_.node(node).key];
  if (std::ssize(alike) <= kPartnersWeighed) return alike;
  std::vector<int> found;
  const auto sample = [&](const std::vector<int>& from) {
    const std::size_t start = random_();
    const bool all = std::ssize(from) <= kPartnersWeighed;
    for (std::size_t i = 0; i < std::min<std::size_t>(kPartnersWeighed, from.size()); ++i)
      found.push_back(from[(all ? start + i : random_()) % from.size()]);
  };
  sample(alike);
  const int leaf = fleet_.node(node).leaf();
  if (near && leaf != kAll) sample(fleet_.switch_at(leaf).nodes);
  for (int at = position_[node] - kNeighbours; at <= position_[node] + kNeighbours; ++at)
    if (at >= 0 && at < std::ssize(alike)) found.push_back(alike[at]);
  return found;
}

// On an oversubscribed fabric, a loaded uplink hides all but large losses behind it.
double Draft::cost_of_crossing(int from, int to, int rail, Wish::Place place) const {
  const int load = flows(to, rail);
  const double cost = jobs().under(to) + 0.5 * load + 3 * (load >= few_flows(to));
  if (place == Wish::Place::kLoading) return cost + 20 * is_calm(to, rail);
  if (!is_full(from, rail) && !is_full(to, rail)) return cost;
  return place == Wish::Place::kFar ? kImpossible : cost + 8;
}

// The best partner is as fast as the node, since a slower one would mask its loss. It is also
// trusted, new to the node, and as near as was wished.
double Draft::cost(int node, int other, int rail, const Wish& wish) const {
  const Node& self = fleet_.node(node);
  const Node& mate = fleet_.node(other);
  const bool crosses = self.leaf() != mate.leaf();
  if (other == node || !is_free(other, rail) || mate.key != self.key ||
      (wish.place != Wish::Place::kNear && (!crosses || mate.is_under(wish.outside))) ||
      (wish.spared != nullptr && (*wish.spared)[other][rail]) || !fits({{node, other}, rail}))
    return kImpossible;

  double cost = 24 * (mate.hardware != self.hardware) + 16 * is_doubted(other, rail) +
                64 * (is_faulty(other, rail) || (crosses && is_cut_off(other, rail)));
  // A node that fails only with nodes of other software is not at fault, and must get to show it.
  cost += 20 * (mate.info.software != self.info.software);
  if (wish.avoid && wish.avoid->where != kAll && fleet_.is_member(*wish.avoid, other) &&
      !fleet_.is_member(*wish.avoid, node))
    cost += 12;
  if (crosses && mate.leaf() != kAll)
    cost += cost_of_crossing(self.leaf(), mate.leaf(), rail, wish.place);
  const History::Log& log = history_.log(node, rail);
  const bool met_badly = std::ranges::any_of(
      log, [&](const auto& record) { return record->is_open() && record->group.has(other); });
  const bool just_met = !log.empty() && log.back()->group.has(other);
  if (self.leaf() != kAll) {
    const bool just_crossed = !log.empty() && !log.back()->hops.empty();
    return cost + 4 * crosses + (met_badly ? (just_crossed ? 3 : 7) : 0) + just_met;
  }
  // With no topology, neighbours by name are the likeliest to share a switch. Taking each side
  // in turn finds one that does.
  const auto on_this_side = [&](int earlier) {
    const int order = fleet_.node(earlier).order;
    return earlier != node && (order < self.order) == (mate.order < self.order);
  };
  const int distance = std::min(std::abs(position_[other] - position_[node]), 2 * kNeighbours);
  return cost + 0.5 * distance + 2 * met_badly + just_met +
         3 * (!log.empty() && std::ranges::any_of(log.back()->group.nodes, on_this_side));
}

std::optional<int> Draft::partner(int node, int rail, const Wish& wish) {
  std::optional<int> best;
  double least = kImpossible;
  std::uniform_real_distribution<double> jitter(0, 0.45);
  for (const int other : candidates(node, wish.place == Wish::Place::kNear)) {
    const double price = cost(node, other, rail, wish) + jitter(random_);
    if (price >= least) continue;
    least = price;
    best = other;
  }
  return best;
}

bool Draft::fits(const Group& group) const {
  const int key = fleet_.node(group.nodes[0]).key;
  const auto can_take_part = [&](int node) {
    return is_free(node, group.rail) && fleet_.node(node).key == key;
  };
  return std::ranges::all_of(group.nodes, can_take_part) && has_room(group);
}

bool Draft::has_room(const Group& group) const {
  return std::ranges::none_of(crossed_by(group, fleet_), [&](int where) {
    return (jobs().under(where) || is_calm(where, group.rail)) && is_full(where, group.rail);
  });
}

void Draft::count_flows(const Group& group, int step) {
  for (const int where : crossed_by(group, fleet_)) flows_[{where, group.rail}] += step;
}

void Draft::add(const Group& group, bool routine) {
  round_.probes.push_back({group, routine});
  if (group.inside()) {
    gpus_taken_[group.nodes[0]] = true;
    return;
  }
  for (const int node : group.nodes) taken_[node].set(group.rail);
  count_flows(group, 1);
}

bool Draft::join(int node, int rail) {
  const Node& self = fleet_.node(node);
  Group* best = nullptr;
  int least = std::numeric_limits<int>::max();
  for (auto at = round_.probes.rbegin(); at != round_.probes.rend() && least > 0; ++at) {
    Group& group = at->group;
    if (!at->routine || group.rail != rail || group.nodes.size() != 2 ||
        fleet_.node(group.nodes[0]).key != self.key)
      continue;
    int cost = 0;
    for (const int other : group.nodes)
      cost += (fleet_.node(other).leaf() != self.leaf()) +
              3 * (fleet_.node(other).hardware != self.hardware);
    if (cost >= least) continue;
    count_flows(group, -1);
    const bool fits = has_room({{group.nodes[0], group.nodes[1], node}, rail});
    count_flows(group, 1);
    if (!fits) continue;
    least = cost;
    best = &group;
  }
  if (best == nullptr || (least > 0 && is_cut_off(node, rail))) return false;
  count_flows(*best, -1);
  best->nodes.push_back(node);
  count_flows(*best, 1);
  taken_[node].set(rail);
  return true;
}

Round Draft::finish() && { return std::move(round_); }

}  // namespace weft::diagnosis
