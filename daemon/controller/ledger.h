#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/controller/store.h"

namespace weft::controller {

// Numbers findings, whichever source they come from, and keeps the record of them.
class Ledger {
 public:
  explicit Ledger(Store& store);

  // `present` is all that is open now; of two for one part, the first stands. Others close.
  void update(std::vector<v1::FindingRecord> present, double now);
  // By place, so that the order is stable.
  const std::map<std::string, v1::FindingRecord>& open() const { return open_; }

  // Writes what update() changed. Call saved() once the transaction has succeeded.
  void write_changes();
  void saved() { unsaved_.clear(); }
  bool has_changes() const { return !unsaved_.empty(); }

 private:
  Store& store_;
  std::uint64_t last_id_;
  std::map<std::string, v1::FindingRecord> open_;
  std::map<std::uint64_t, v1::FindingRecord> unsaved_;
};

}  // namespace weft::controller
