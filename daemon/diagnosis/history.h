#pragma once

#include <absl/functional/function_ref.h>

#include <deque>
#include <memory>
#include <vector>

#include "daemon/diagnosis/record.h"

namespace weft::diagnosis {

// The last few records of each NIC, and of each node's GPUs.
class History {
 public:
  using Log = std::vector<std::shared_ptr<Record>>;  // oldest first

  explicit History(const Fleet& fleet) : fleet_(fleet) {}

  void add(const Log& round);
  void forget(int node);

  // With kAll for the rail, the probes inside the node.
  const Log& log(int node, int rail) const;

  // Visits each record that passes through the part, from the round `since` on, with its
  // headroom. Stops, and returns false, when the visitor does.
  bool visit(const Part& part, int since, absl::FunctionRef<bool(Record&, double)> visitor) const;

  // The low records that no finding explains, oldest first.
  std::vector<Record*> open_records();

  // Whether each of the record's nodes has since read well on that rail, under a like load.
  bool is_outlived(const Record& record) const;

  int probes_since(int round) const;

 private:
  const Fleet& fleet_;
  std::vector<std::vector<Log>> logs_;  // by node, then by rail + 1
  std::vector<std::weak_ptr<Record>> open_;
  std::deque<std::pair<int, int>> round_sizes_;
};

}  // namespace weft::diagnosis
