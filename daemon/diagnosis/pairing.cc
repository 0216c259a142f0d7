#include "daemon/diagnosis/pairing.h"

#include <map>
#include <span>
#include <tuple>

namespace weft::diagnosis {
namespace {

constexpr std::size_t kNeighbourhood = 4;

class RailPairing {
 public:
  RailPairing(int rail, const Fleet& fleet, const History& history, Draft& draft)
      : rail_(rail), fleet_(fleet), history_(history), draft_(draft) {}

  void run(const std::vector<int>& wanted, const std::set<int>& loaded) {
    std::map<std::tuple<int, int, int>, std::vector<int>> pools;
    for (const int id : wanted) {
      const Node& node = fleet_.node(id);
      pools[{node.leaf(), node.key, node.hardware}].push_back(id);
    }
    for (auto& [key, pool] : pools) {
      const int leaf = std::get<0>(key);
      if (leaf == kAll) {
        shuffle_among_neighbours(pool);
        continue;
      }
      std::ranges::shuffle(pool, draft_.random());
      const bool is_loaded = loaded.contains(leaf);
      for (const int node : std::span(pool).last(is_loaded ? pool.size() : light_crossers(pool)))
        if (!draft_.is_cut_off(node, rail_))
          crossers_[crossing_key(node, is_loaded)].push_back(node);
    }
    std::vector<int> unmatched;
    for (auto& [key, nodes] : crossers_)
      std::ranges::copy(match_across(std::move(nodes)), std::back_inserter(unmatched));
    for (const int node : unmatched) send_across(node, loaded);
    std::vector<int> left_over;
    for (auto& [key, pool] : pools) pair_within(pool, left_over);
    for (const int node : left_over) place(node);
  }

 private:
  int leaf_of(int node) const { return fleet_.node(node).leaf(); }

  // Far partners would load uplinks that nobody has described, and that jobs may share.
  void shuffle_among_neighbours(std::vector<int>& pool) {
    std::size_t length =
        pool.size() <= kNeighbourhood ? pool.size() : 2 + 2 * (draft_.random()() % 2);
    for (std::span<int> rest(pool); !rest.empty(); length = kNeighbourhood) {
      length = std::min(length, rest.size());
      std::ranges::shuffle(rest.first(length), draft_.random());
      rest = rest.subspan(length);
    }
  }

  std::size_t light_crossers(const std::vector<int>& pool) const {
    const int leaf = leaf_of(pool.front());
    const int room = draft_.few_flows(leaf) - draft_.flows(leaf, rail_);
    if (room <= 0) return 0;
    if (pool.size() == 2) {
      // Two nodes can try their switch or its uplink, not both. The uplink gets a turn in three.
      const History::Log& log = history_.log(pool.back(), rail_);
      int stayed = 0;
      for (auto at = log.rbegin(); at != log.rend() && ((*at)->loaded || (*at)->hops.empty()); ++at)
        stayed += (*at)->hops.empty();
      return stayed >= 2 ? room : 0;
    }
    return pool.size() % 2 == 0 ? room : 1;
  }

  // A full load stays below the first switch that has a job under it.
  std::tuple<int, int, int> crossing_key(int id, bool loaded) const {
    const Node& node = fleet_.node(id);
    const auto busy =
        std::ranges::find_if(node.above, [&](int where) { return draft_.jobs().under(where); });
    return {node.key, node.hardware, loaded && busy != node.above.end() ? *busy : kAll};
  }

  // Returns the nodes that found no partner, all of one leaf.
  std::vector<int> match_across(std::vector<int> nodes) {
    std::ranges::shuffle(nodes, draft_.random());
    std::vector<Group> pairs;
    std::vector<int> waiting;
    for (const int node : nodes) {
      if (waiting.empty() || leaf_of(waiting.back()) == leaf_of(node)) {
        waiting.push_back(node);
      } else {
        pairs.push_back({{waiting.back(), node}, rail_});
        waiting.pop_back();
      }
    }
    for (std::size_t i = 0; i < pairs.size() && waiting.size() >= 2; ++i) {
      const auto is_waiting_leaf = [&](int node) { return leaf_of(node) == leaf_of(waiting[0]); };
      if (std::ranges::any_of(pairs[i].nodes, is_waiting_leaf)) continue;
      const int freed = std::exchange(pairs[i].nodes[0], waiting.back());
      waiting.pop_back();
      pairs.push_back({{waiting.back(), freed}, rail_});
      waiting.pop_back();
    }
    for (const Group& pair : pairs)
      if (draft_.fits(pair)) draft_.add(pair, true);
    return waiting;
  }

  bool add_with_partner(int node, const Draft::Wish& wish) {
    const auto partner = draft_.partner(node, rail_, wish);
    if (!partner || draft_.is_faulty(*partner, rail_)) return false;
    const int far_leaf = leaf_of(*partner);
    if (far_leaf != leaf_of(node) &&
        (draft_.is_cut_off(node, rail_) || draft_.is_cut_off(*partner, rail_)))
      return false;
    if (wish.place != Draft::Wish::Place::kNear && draft_.is_calm(far_leaf, rail_)) return false;
    draft_.add({{node, *partner}, rail_}, true);
    return true;
  }

  void send_across(int node, const std::set<int>& loaded) {
    if (draft_.is_free(node, rail_) && loaded.contains(leaf_of(node)))
      add_with_partner(node, {.place = Draft::Wish::Place::kLoading});
  }

  void pair_within(std::vector<int>& pool, std::vector<int>& left_over) {
    std::erase_if(pool, [&](int node) { return !draft_.is_free(node, rail_); });
    for (std::size_t i = 0; i + 1 < pool.size(); i += 2)
      draft_.add({{pool[i], pool[i + 1]}, rail_}, true);
    if (pool.size() % 2 == 0) return;
    if (pool.size() == 1 || !draft_.join(pool.back(), rail_)) left_over.push_back(pool.back());
  }

  void place(int node) {
    if (draft_.is_free(node, rail_) && !add_with_partner(node, {})) draft_.join(node, rail_);
  }

  int rail_;
  const Fleet& fleet_;
  const History& history_;
  Draft& draft_;
  std::map<std::tuple<int, int, int>, std::vector<int>> crossers_;
};

}  // namespace

void pair_rail(int rail, const std::vector<int>& wanted, const std::set<int>& loaded,
               const Fleet& fleet, const History& history, Draft& draft) {
  RailPairing(rail, fleet, history, draft).run(wanted, loaded);
}

}  // namespace weft::diagnosis
