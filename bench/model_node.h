#pragma once

#include <map>

#include "tests/model/fabric.h"
#include "weft/v1/agent.pb.h"

namespace weft::model {

// What the agent of a node with 8 GPUs and 8 rails says to the controller. It starts no worker:
// its readings come from a model of the fabric.
class Node {
 public:
  Node(int index, diagnosis::model::Fabric& fabric) : index_(index), fabric_(fabric) {}

  // The first message of a stream. Work from an earlier stream is dropped.
  v1::AgentMessage greet();
  // Empty if there is nothing to say yet.
  v1::AgentMessage answer(const v1::ControllerMessage& message);

 private:
  struct Work {
    v1::Task task;
    int exchanges_left = 0;
  };

  void finish(const v1::Task& task, v1::AgentMessage& reply);
  double read(const v1::Task& task);

  int index_;
  diagnosis::model::Fabric& fabric_;
  std::map<std::uint64_t, Work> work_;
  bool on_demand_ = false;
};

}  // namespace weft::model
