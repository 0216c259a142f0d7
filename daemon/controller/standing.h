#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/controller/fleet.h"
#include "daemon/diagnosis/diagnoser.h"

namespace weft::controller {

// What a node's agent and its operators last said of it.
struct Presence {
  explicit Presence(const Node& node);

  std::string name;
  bool online;
  bool paused;
  std::vector<std::string> jobs;  // why it is busy
  Instant free_since;
  std::string weft_version;
  double credentials_expire_at;
};

// What the probes and the inventory say of a node.
struct Standing {
  Standing() = default;
  // `started_at` is when this controller did.
  Standing(const Node& node, const diagnosis::NodeHealth& health,
           const std::vector<v1::Cause>& signs, double started_at);
  void condemn(const Node& node);

  v1::NodeState state = v1::NODE_STATE_UNKNOWN;  // while it is online and not overdue
  std::vector<v1::LastReading> readings;
  double measured_at = 0;
  double evidence_at = 0;
  std::vector<std::string> notes;
  std::string idle_note;  // holds only while it is idle
  std::string trouble;

  std::string hardware;
  std::vector<std::pair<const char*, std::string>> versions;  // by component
  std::map<std::uint32_t, std::string> gpu_uuids;             // of a faulty node only
};

// How old an idle node's readings may be.
Seconds freshness_limit(Seconds interval);

void describe(const Presence& presence, const Standing& standing, Seconds interval, double now,
              v1::NodeStatus& status);

}  // namespace weft::controller
