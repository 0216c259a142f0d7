#pragma once

#include "common/topology/topology.h"
#include "weft/v1/operator.pb.h"

namespace weft {

inline v1::TopologyReply to_message(const Topology& topology) {
  v1::TopologyReply message;
  for (const Switch& entry : topology.switches) {
    auto& copy = *message.add_switches();
    copy.set_name(entry.name);
    copy.mutable_nodes()->Add(entry.nodes.begin(), entry.nodes.end());
    copy.mutable_switches()->Add(entry.switches.begin(), entry.switches.end());
    copy.set_is_block(entry.is_block);
  }
  return message;
}

}  // namespace weft
