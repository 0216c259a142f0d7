#pragma once

#include <map>

#include "client/results/group.h"
#include "weft/v1/operator.pb.h"

namespace weft::client {

// Puts the events of a run together into groups, and passes each on when it has ended.
class RunRecord {
 public:
  using RowSink = std::function<void(const Group&, const v1::Measurement&)>;

  explicit RunRecord(GroupSink on_group, RowSink on_row = {})
      : on_group_(std::move(on_group)), on_row_(std::move(on_row)) {}

  void take(const v1::RunEvent& event);
  // Passes on the groups that never ended.
  void finish();
  const v1::Run& run() const { return run_; }

  // The lines that nccl-tests has above its table.
  std::vector<std::string> table_header(const Group& group) const;

 private:
  void end_group(const v1::RunGroup& ended);

  GroupSink on_group_;
  RowSink on_row_;
  v1::Run run_;
  std::map<std::uint64_t, Group> open_;
};

// Whether it ran to its end and measured every group, on every node that was asked for by name.
bool is_whole(const v1::Run& run);

// "all-pairs"
std::string pattern_name(v1::Pattern pattern);
// "all_reduce, pattern all-pairs"
std::string describe_request(const v1::SweepRequest& request);

// By name: the values that occur, with their nodes where nodes differ.
using Settings = std::map<std::string, std::string>;
Settings settings_of(const v1::Run& run);

}  // namespace weft::client
