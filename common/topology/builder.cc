#include "common/topology/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <unordered_set>

#include "common/text.h"

namespace weft {

void TopologyBuilder::refuse(int line, std::string_view why) const {
  constexpr std::size_t kShown = 400;
  throw std::runtime_error(
      fmt::format("{}:{}: {}", printable(file_), line, printable(why.substr(0, kShown))));
}

std::vector<std::string> TopologyBuilder::expand(int line, std::string_view list) {
  std::vector<std::string> names;
  try {
    names = expand_hostlist(list, room_);
  } catch (const std::invalid_argument& error) {
    refuse(line, error.what());
  }
  std::unordered_set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

void TopologyBuilder::add(int line, const std::string& name, std::string_view nodes,
                          std::string_view children, bool is_block) {
  if (name.empty()) refuse(line, "a switch or block needs a name");
  const auto [entry, is_new] = by_name_.emplace(name, lines_.size());
  if (!is_new)
    refuse(line, fmt::format("'{}' is already defined on line {}", name, lines_[entry->second]));
  lines_.push_back(line);
  topology_.switches.push_back({name, expand(line, nodes), expand(line, children), is_block});
}

std::size_t TopologyBuilder::child(std::size_t parent, const std::string& name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end() || topology_.switches[found->second].is_block)
    refuse(lines_[parent], fmt::format("unknown switch '{}'", name));
  return found->second;
}

// Depth first on a stack of its own, as a file may chain any number of switches.
void TopologyBuilder::refuse_cycles() const {
  enum class Visit { kNotYet, kOnPath, kDone };
  struct Step {
    std::size_t at;
    std::size_t next_child;
  };
  const std::vector<Switch>& switches = topology_.switches;
  std::vector<Visit> visits(switches.size(), Visit::kNotYet);
  for (std::size_t root = 0; root < switches.size(); ++root) {
    if (visits[root] != Visit::kNotYet) continue;
    for (std::vector<Step> path{{root, 0}}; !path.empty();) {
      const auto [at, next_child] = path.back();
      ++path.back().next_child;
      visits[at] = Visit::kOnPath;
      if (next_child == switches[at].switches.size()) {
        visits[at] = Visit::kDone;
        path.pop_back();
        continue;
      }
      const std::size_t below = child(at, switches[at].switches[next_child]);
      if (visits[below] == Visit::kNotYet) path.push_back({below, 0});
      if (visits[below] != Visit::kOnPath) continue;
      std::string cycle;
      for (auto step = std::ranges::find(path, below, &Step::at); step != path.end(); ++step)
        cycle += switches[step->at].name + " -> ";
      refuse(lines_[at], "switches form a cycle: " + cycle + switches[below].name);
    }
  }
}

Topology TopologyBuilder::finish() && {
  refuse_cycles();
  return std::move(topology_);
}

}  // namespace weft
