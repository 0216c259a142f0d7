#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "daemon/controller/fleet.h"

namespace weft::controller {

// One probe: a process on each of some nodes.
struct Group {
  struct Member {
    Node* node;
    std::vector<int> gpus;
  };
  std::vector<Member> members;
  std::optional<int> rail;
  bool site_tuned = false;
  bool controls = false;

  // A rank on `rail` of each node.
  static Group on_rail(const std::vector<Node*>& nodes, int rail);
  // The members' names as a host list, in their order.
  std::string hostlist() const;
};

struct GroupResult {
  v1::Outcome outcome = v1::OUTCOME_UNSPECIFIED;
  std::string detail;               // from the member whose outcome decided
  std::vector<v1::Report> reports;  // by member
};

// Probes that run together: sends their orders, relays their all-gathers, cancels the peers of a
// rank that fails, and collects the reports. It has its nodes to itself for as long as it lives.
class Batch {
 public:
  struct Setting {
    v1::SweepSpec spec;
    bool on_demand = false;
    bool forced = false;
    google::protobuf::Map<std::string, std::string> nccl_tuning;
    std::function<void(const Group&, v1::Measurement)> on_row;
    // Never called from within another call, and it may destroy the batch.
    std::function<void(std::vector<Group>, std::vector<GroupResult>)> on_done;
  };

  Batch(EventLoop& loop, std::vector<Group> groups, Setting setting);
  ~Batch();

  // Anything about a probe that the node was not given is ignored.
  void receive(Node& node, v1::AgentMessage message);
  void lose(Node& node, const std::string& reason);
  void cancel();
  void cancel(Node& node);

 private:
  struct Progress {
    GroupResult result;
    size_t reported = 0;
    bool cancelled = false;
    bool at_gate = false;
    v1::Gathered gathered;
    std::vector<bool> contributed;
    size_t contributions = 0;
  };
  struct Seat {
    size_t group;
    size_t rank;
  };
  struct Participant {
    std::unordered_map<std::uint64_t, Seat> seats;  // by probe
    v1::ControllerMessage outbox;
    int unanswered = 0;  // contributions
  };

  void send_orders();
  void contribute(Seat seat, const v1::Contribution& contribution);
  void answer(size_t group);
  void leave_approach(size_t group);
  void open_gate();
  void record(Seat seat, v1::Report report);
  void cancel_group(size_t group);
  void drop_silent(bool cancelled_only);
  void finish();
  void post(Node* node);
  void flush();

  std::vector<Group> groups_;
  Setting setting_;
  std::uint64_t first_probe_;
  std::vector<Progress> progress_;
  std::unordered_map<Node*, Participant> participants_;
  std::unordered_set<Node*> ready_mail_;
  std::unordered_set<Node*> held_mail_;
  size_t unfinished_;

  const Instant started_at_ = steady_now();
  std::unordered_set<size_t> approaching_;  // gated groups that have neither arrived nor failed
  size_t gated_ = 0;
  bool gate_is_open_ = false;

  EventLoop::Timer gate_;
  EventLoop::Timer linger_;
  EventLoop::Timer grace_;
  EventLoop::Timer end_;
};

}  // namespace weft::controller
