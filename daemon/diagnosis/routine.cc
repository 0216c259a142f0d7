#include "daemon/diagnosis/routine.h"

#include "daemon/diagnosis/pairing.h"
#include "daemon/diagnosis/retest.h"

namespace weft::diagnosis {
namespace {

// A probe may give no evidence, or be masked by another part.
constexpr int kRoutineTries = 3;
constexpr int kCalibrations = 6;

}  // namespace

int Routine::Debt::left(int rail) const {
  const auto found = std::ranges::find(tries, rail, &std::pair<int, int>::first);
  return found == tries.end() ? 0 : found->second;
}

void Routine::Debt::spend(int rail, int count) {
  for (auto& [owed_rail, remaining] : tries) remaining -= owed_rail == rail ? count : 0;
  std::erase_if(tries, [](const auto& entry) { return entry.second <= 0; });
}

Routine::Debt& Routine::debt(int node) {
  debts_.resize(fleet_.size());
  return debts_[node];
}

const std::vector<RailSet>& Routine::passed_over() {
  passed_over_.resize(fleet_.size());
  return passed_over_;
}

void Routine::owe(int id) {
  const Node& node = fleet_.node(id);
  auto& tries = debt(id).tries;
  tries.clear();
  if (node.info.gpus.size() > 1) tries.emplace_back(kAll, kRoutineTries);
  for (const RailInfo& rail : node.info.rails) {
    tries.emplace_back(rail.index, kRoutineTries);
    if (node.leaf() != kAll) unloaded_leaves_[rail.index].insert(node.leaf());
  }
}

void Routine::calibrate(int node) {
  if (debt(node).calibrations == kCalibrations) return;
  ++debt(node).calibrations;
  owe(node);
}

bool Routine::is_owed(const std::vector<int>& nodes) const {
  const auto has_debt = [&](int id) {
    return id < std::ssize(debts_) && !debts_[id].tries.empty();
  };
  return std::ranges::any_of(nodes, has_debt);
}

bool Routine::is_load_owed() const {
  return std::ranges::any_of(unloaded_leaves_,
                             [](const auto& rail) { return !rail.second.empty(); });
}

// Pairs find a slow GPU only if it is known what they should read, so they are calibrated too.
void Routine::add_inside(int node, Draft& draft) {
  Debt& owed = debt(node);
  if (owed.left(kAll) == 0 || !draft.is_free(node, kAll)) return;
  const int gpus = static_cast<int>(fleet_.node(node).info.gpus.size());
  const bool may_calibrate =
      gpus > 2 && !history_.log(node, kAll).empty() && owed.pair_turn < kCalibrations;
  for (int turn = owed.pair_turn; may_calibrate && turn < owed.pair_turn + 2; ++turn) {
    const std::vector<Group> pairs = gpu_pairs(node, turn, fleet_);
    const auto is_calibrated = [&](const Group& pair) { return expectations_.is_calibrated(pair); };
    if (std::ranges::all_of(pairs, is_calibrated)) continue;
    for (const Group& pair : pairs) draft.add(pair, true);
    owed.pair_turn = turn + 1;
    return;
  }
  draft.add({{node}}, true);
  owed.spend(kAll, 1);
}

// Drops the debt of leaves that jobs or the lack of a second leaf rule out.
std::set<int> Routine::loadable_leaves(int rail, const Draft& draft) {
  std::set<int>& leaves = unloaded_leaves_[rail];
  std::erase_if(leaves, [&](int leaf) {
    const FabricSwitch& at = fleet_.switch_at(leaf);
    const auto idle = std::ranges::count_if(at.nodes, [&](int id) {
      return draft.is_idle(id) && fleet_.node(id).rail(rail) != nullptr &&
             !draft.is_cut_off(id, rail);
    });
    return draft.jobs().under(leaf) || idle <= at.light_load() || idle == std::ssize(draft.idle());
  });
  std::set<int> loadable = leaves;
  std::erase_if(loadable, [&](int leaf) { return draft.is_calm(leaf, rail); });
  return loadable;
}

void Routine::add_rail(int rail, Draft& draft) {
  const auto is_available = [&](int node) {
    return draft.is_free(node, rail) && !draft.is_faulty(node, rail);
  };
  const auto is_owed_light = [&](int node) {
    return is_available(node) && debt(node).left(rail) > 0;
  };
  // Light and loaded rounds take turns, and a light one comes first.
  std::set<int> loaded = loadable_leaves(rail, draft);
  const bool loads = load_next_[rail] || std::ranges::none_of(draft.idle(), is_owed_light);
  if (!loads) loaded.clear();
  for (const int leaf : loaded) unloaded_leaves_[rail].erase(leaf);
  load_next_[rail] = loaded.empty() && !unloaded_leaves_[rail].empty();

  std::vector<int> wanted;
  for (const int node : draft.idle()) {
    if (draft.is_faulty(node, rail)) debt(node).spend(rail, kRoutineTries);
    passed_over_[node][rail] = debt(node).left(rail) > 0 && !draft.is_free(node, rail);
    if (is_owed_light(node) || (is_available(node) && loaded.contains(fleet_.node(node).leaf())))
      wanted.push_back(node);
  }
  pair_rail(rail, wanted, loaded, fleet_, history_, draft);
  for (const int node : wanted) {
    if (draft.is_free(node, rail)) {
      passed_over_[node].set(rail);
    } else if (!loaded.contains(fleet_.node(node).leaf())) {
      debt(node).spend(rail, 1);
    }
  }
}

void Routine::add_probes(Draft& draft) {
  passed_over_.resize(fleet_.size());
  for (const int rail : fleet_.rails()) add_rail(rail, draft);
  for (const int node : draft.idle()) add_inside(node, draft);
}

void Routine::discharge(const History::Log& records) {
  for (const auto& record : records) {
    const Group& group = record->group;
    if (record->loaded || (group.inside() && !group.is_ring())) continue;
    if (group.inside() && debt(group.nodes[0]).pair_turn == 0 &&
        fleet_.node(group.nodes[0]).info.gpus.size() > 2 &&
        !expectations_.is_calibrated(gpu_pairs(group.nodes[0], 0, fleet_).front()))
      continue;
    for (std::size_t i = 0; i < group.nodes.size(); ++i) {
      const int node = group.nodes[i];
      const bool is_its_own = record->blamed && fleet_.is_member(*record->blamed, node);
      const bool tells = record->is_low() ? record->tied || is_its_own : record->headroom[i] == 0;
      if (tells) debt(node).spend(group.rail, kRoutineTries);
    }
  }
}

}  // namespace weft::diagnosis
