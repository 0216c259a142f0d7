#pragma once

#include <string>
#include <vector>

#include "daemon/controller/batch.h"
#include "weft/v1/operator.pb.h"

namespace weft::controller {

struct PlannedGroup {
  Group group;
  std::string label;
  std::string peers;  // equal for groups that should read alike

  int ranks() const;
  v1::RunGroup describe(std::uint64_t id, size_t stage) const;
};

// Who measures with whom in an on-demand sweep. A stage is worked out only when it is asked for,
// in time linear in the number of nodes, and from the nodes that can take part at that moment.
class Schedule {
 public:
  Schedule(const std::vector<Node*>& nodes, const v1::SweepRequest& request,
           const Topology& topology);

  size_t stages() const { return stages_; }
  std::vector<PlannedGroup> stage(size_t index) const;

  const std::vector<Node*>& nodes() const { return nodes_; }
  // Those left out from the start, and those that have since missed a stage.
  std::vector<v1::SkippedNodes> skipped() const;
  void note_dropouts(size_t stage);

 private:
  using Nodes = std::vector<Node*>;
  struct Leaf {
    std::string name;
    Nodes nodes;
  };
  // Nodes that can share a probe.
  struct Pool {
    Nodes nodes;
    std::vector<Leaf> leaves;
  };

  std::string absence(const Node& node) const;
  Nodes present(Nodes nodes) const;
  std::vector<int> rails_of(const Node& node) const;
  void admit(const Nodes& nodes, const Topology& topology);
  size_t stages_of(const Pool& pool) const;

  void add_whole(const Nodes& nodes, std::vector<PlannedGroup>& groups) const;
  void add_rails(const Nodes& nodes, bool in_pairs, const std::string& label,
                 const std::string& kind, std::vector<PlannedGroup>& groups) const;
  void add_tournament(const Nodes& nodes, size_t round, std::vector<PlannedGroup>& groups) const;
  void add_leaves(const std::vector<Leaf>& leaves, size_t index,
                  std::vector<PlannedGroup>& groups) const;

  v1::SweepRequest request_;
  std::map<std::string, Pool> pools_;  // by pairing key
  Nodes nodes_;
  size_t stages_ = 0;
  std::map<const Node*, std::string> left_out_;
};

}  // namespace weft::controller
