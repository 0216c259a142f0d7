#pragma once

#include <set>
#include <vector>

#include "daemon/causes/causes.h"
#include "daemon/controller/batch.h"
#include "daemon/controller/board.h"
#include "daemon/controller/fleet.h"
#include "daemon/controller/ledger.h"
#include "daemon/diagnosis/diagnoser.h"

namespace weft::controller {

// What is believed about the fabric: feeds the diagnosis, keeps its findings on disk, and posts
// them.
class Assessor {
 public:
  Assessor(Fleet& fleet, Store& store, Board& board);

  void note_node(const Node& node);
  void note_topology() { topology_changed_ = true; }
  void forget(const std::string& node);
  // Takes the notes into account. Many notes share the cost of one call.
  void refresh();

  // The probes of a round, and later their results.
  std::vector<Group> plan(const diagnosis::Occasion& occasion);
  void observe(const std::vector<Group>& groups, const std::vector<GroupResult>& results);

  // Throws if it cannot be stored.
  void accept_baseline();

  const diagnosis::Diagnoser& diagnoser() const { return diagnoser_; }

 private:
  void note_facts(const std::vector<Group>& groups, const std::vector<GroupResult>& results);
  void note_healthy(const std::set<std::string>& measured, double now);
  void update_findings();
  void post();
  bool save();

  const double started_at_ = unix_now();
  Fleet& fleet_;
  Store& store_;
  Board& board_;
  diagnosis::Diagnoser diagnoser_;
  causes::Causes causes_;
  Ledger ledger_;
  bool nodes_changed_ = false;
  bool topology_changed_ = false;
  bool profiles_changed_ = false;
  std::set<std::string> unsaved_readings_;
};

// Whether a result can be taken at its word about the fabric.
bool is_evidence(const GroupResult& result);

}  // namespace weft::controller
