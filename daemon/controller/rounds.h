#pragma once

#include <array>
#include <functional>
#include <list>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "daemon/controller/assessor.h"

namespace weft::controller {

// Decides when the fleet is probed: each interval, when a node that missed its turn comes free,
// while the diagnosis is in doubt, and when an operator asks. One round runs at a time.
class Rounds {
 public:
  // An operator's request to probe some nodes now. It ends when its owner lets go of it.
  struct Check {
    std::unordered_set<std::string> nodes;
    std::function<void(const std::string&)> on_progress;
    std::function<void()> on_settled;
    int rounds = 0;
  };

  struct Totals {
    double rounds = 0;
    double last_seconds = 0;
    double last_ended_at = 0;
    std::array<double, v1::Outcome_ARRAYSIZE> probes{};
  };

  // `on_nodes_freed` is called after each round, before the next is planned.
  Rounds(EventLoop& loop, Fleet& fleet, Assessor& assessor, Seconds interval,
         std::function<void()> on_nodes_freed);

  // For a node that is new or has changed.
  void make_due(const Node& node);
  // Cancels its probes in the present round, so that maintenance cannot become evidence.
  void withdraw(Node& node);
  void reconsider_soon();
  void start_check(const std::shared_ptr<Check>& check);

  // Any thread may ask for these two.
  Seconds interval() const { return interval_; }
  Totals totals() const;

 private:
  void tick();
  void consider();
  diagnosis::Occasion occasion(const std::vector<std::shared_ptr<Check>>& checks);
  void start(std::vector<Group> groups, const diagnosis::Occasion& now);
  void count(const std::vector<GroupResult>& results);
  void finish(const std::vector<Group>& groups, const std::vector<GroupResult>& results);

  EventLoop& loop_;
  Fleet& fleet_;
  Assessor& assessor_;
  const Seconds interval_;
  std::function<void()> on_nodes_freed_;

  // Nodes that await their routine probe, and how many tries it has left.
  std::unordered_map<std::string, int> due_;
  std::unordered_map<std::string, int> in_round_;
  // Nodes that had their turn while no partner was free.
  std::unordered_set<std::string> lonely_;
  std::unordered_set<std::string> idle_before_;
  std::list<std::weak_ptr<Check>> checks_;

  std::unique_ptr<Batch> batch_;
  Instant started_at_;
  mutable std::mutex totals_mutex_;
  Totals totals_;
  EventLoop::Timer tick_{loop_};
  EventLoop::Timer soon_{loop_};
  EventLoop::Timer later_{loop_};
};

}  // namespace weft::controller
