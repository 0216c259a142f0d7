#include "daemon/diagnosis/retest.h"

#include "daemon/diagnosis/statistics.h"

namespace weft::diagnosis {
namespace {

constexpr int kSampleOfFleet = 3;

using Place = Draft::Wish::Place;

// Where a part's partners should be, and how many probes it takes on each rail.
std::pair<Place, int> approach_to(const Part& part, const Fleet& fleet) {
  const int few = part.where == kAll ? kSampleOfFleet : 2;
  if (part.kind == Kind::kCapacity) return {Place::kLoading, fleet.size()};
  if (part.kind == Kind::kUplink) return {Place::kFar, few};
  if (part.kind != Kind::kSwitch) return {Place::kNear, few};
  const FabricSwitch& at = fleet.switch_at(part.where);
  if (at.tier > 0) return {Place::kFar, few};
  return {Place::kNear, at.size < 8 ? 1 : few};
}

}  // namespace

std::vector<Group> gpu_pairs(int node, int turn, const Fleet& fleet) {
  const std::vector<int>& gpus = fleet.node(node).info.gpus;
  std::vector<Group> pairs;
  for (std::size_t i = 0; i + 1 < gpus.size(); i += 2) {
    const auto [a, b] =
        std::minmax(gpus[(turn + i) % gpus.size()], gpus[(turn + i + 1) % gpus.size()]);
    pairs.push_back({{node}, kAll, {a, b}});
  }
  return pairs;
}

bool Retester::repeat(const Question& question) {
  bool added = false;
  for (const Group& group : question.repeats) {
    if (!draft_.fits(group)) continue;
    draft_.add(group, false);
    added = true;
  }
  return added;
}

// Takes up the turns where the node's latest pairs left off.
int Retester::next_turn(int node) const {
  const int gpus = static_cast<int>(fleet_.node(node).info.gpus.size());
  int turn = 0;
  for (const auto& record : history_.log(node, kAll))
    for (int earlier = 0; earlier < gpus && !record->group.is_ring(); ++earlier)
      if (record->group == gpu_pairs(node, earlier, fleet_).front())
        turn = (earlier + 1) % (gpus % 2 == 0 ? 2 : gpus);
  return turn;
}

bool Retester::retest_inside(const Part& part) {
  int nodes = 0;
  std::vector<int> members = fleet_.members(part);
  std::ranges::shuffle(members, draft_.random());
  for (const int node : members) {
    if (!draft_.is_free(node, kAll)) continue;
    const int gpus = static_cast<int>(fleet_.node(node).info.gpus.size());
    if (part.kind == Kind::kRing || gpus == 2) {
      draft_.add({{node}}, false);
    } else {
      for (const Group& pair : gpu_pairs(node, next_turn(node), fleet_)) draft_.add(pair, false);
    }
    if (++nodes == kSampleOfFleet) break;
  }
  return nodes > 0;
}

bool Retester::retest_pair(const Part& pair, const std::vector<RailSet>* spared) {
  // Only other partners can show that one of the two is at fault after all.
  if (spared != nullptr && ((*spared)[pair.where][pair.index] || (*spared)[pair.other][pair.index]))
    return false;
  return repeat({.repeats = {{{pair.where, pair.other}, pair.index}}});
}

// The most trusted first.
std::vector<int> Retester::members_to_try(const Question& question, int rail) {
  std::vector<int> members = fleet_.members(question.part);
  std::erase_if(members, [&](int node) { return !draft_.is_free(node, rail); });
  std::ranges::shuffle(members, draft_.random());
  sort_by(members, [&](int node) {
    const bool avoided = question.avoid && fleet_.is_member(*question.avoid, node);
    return 4 * draft_.is_faulty(node, rail) + 2 * draft_.is_doubted(node, rail) + avoided;
  });
  return members;
}

bool Retester::retest_rail(const Question& question, int rail, const std::vector<RailSet>* spared) {
  const Part& part = question.part;
  const auto [place, wanted] = approach_to(part, fleet_);
  const Draft::Wish wish{place, part.is_uplink() ? part.where : kAll, question.avoid, spared};
  int added = 0;
  for (const int node : members_to_try(question, rail)) {
    const int leaf = fleet_.node(node).leaf();
    if (!draft_.is_free(node, rail) || (wish.place != Place::kNear && leaf == kAll)) continue;
    if (wish.place == Place::kFar && draft_.flows(leaf, rail) >= draft_.few_flows(leaf)) continue;
    if (added > 0 && draft_.is_faulty(node, rail)) break;
    const auto partner = draft_.partner(node, rail, wish);
    if (!partner) continue;
    draft_.add({{node, *partner}, rail}, false);
    const int far_leaf = fleet_.node(*partner).leaf();
    if (far_leaf != leaf && wish.place != Place::kLoading) {
      if (part.is_uplink() || !question.is_named) draft_.keep_calm(leaf, rail);
      if (question.pace == Question::Pace::kAtOnce) draft_.keep_calm(far_leaf, rail);
    }
    if (++added == wanted) break;
  }
  return added > 0;
}

bool Retester::retest(const Question& question, const std::vector<RailSet>* spared) {
  if (question.part.inside()) return retest_inside(question.part);
  if (question.part.kind == Kind::kPair) return retest_pair(question.part, spared);
  bool added = false;
  for (const int rail : fleet_.rails())
    if (question.part.on_rail(rail)) added |= retest_rail(question, rail, spared);
  return added;
}

bool Retester::add_controls(int rail) {
  return retest_rail({.part = {Kind::kNic, kAll, rail}}, rail, nullptr);
}

}  // namespace weft::diagnosis
