#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/topology/topology.h"
#include "weft/v1/diagnosis.pb.h"
#include "weft/v1/node.pb.h"

namespace weft::causes {

class Fleet;

// Says why a part is slow, from what differs from its peers (the nodes with the same hardware) or
// has changed since it was healthy. It has no clock, I/O or threads. Its texts quote what agents
// sent, so show them through printable().
class Causes {
 public:
  // `saved` is an earlier result of save().
  explicit Causes(const v1::HealthyNodes& saved = {});
  ~Causes();

  void set_inventory(const std::string& node, v1::Inventory inventory);
  void set_leaves(Leaves leaves) { leaves_ = std::move(leaves); }
  // The latest of each scope and rail is kept. Call it for good probes too.
  void set_facts(const std::string& node, v1::Scope scope, std::optional<uint32_t> rail,
                 v1::ProbeFacts facts);
  // Call it after a round that measured the node and left it healthy. True if save() has changed.
  bool mark_healthy(const std::string& node, double time);
  // Forgets that they were up. One that is up on most peers stays a defect.
  void accept_down_ports();
  void forget(const std::string& node);
  v1::HealthyNodes save() const;

  // The most telling first. Empty when nothing stands out.
  std::vector<v1::Cause> explain(const v1::Finding& finding);
  // Trouble that no probe has confirmed: it makes a node suspect, never faulty.
  std::vector<v1::Cause> signs(const std::string& node);
  // Findings that need no probe, without `id` and `since`. Each lasts while it is listed, and its
  // part, node, GPU, rail and switch identify it.
  std::vector<v1::Finding> defects();

 private:
  std::unique_ptr<Fleet> fleet_;
  Leaves leaves_;
};

}  // namespace weft::causes
