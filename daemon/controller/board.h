#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "daemon/controller/standing.h"

namespace weft::controller {

// The fleet's status as the loop last posted it. Any thread can read it, so that no reader waits
// for a large round to be planned or diagnosed, and no round for a reader.
class Board {
 public:
  struct Entry {
    std::shared_ptr<const Presence> presence;
    std::shared_ptr<const Standing> standing = std::make_shared<Standing>();
  };

  explicit Board(Seconds interval) : interval_(interval) {}

  // After a change in what Presence holds.
  void post(const Node& node);
  // After any other change.
  void post(const Fleet& fleet, std::vector<v1::FindingRecord> findings,
            const std::function<Standing(const Node&)>& standing_of);

  // Every node, or those named, with the findings that touch them. Returns what the reply's nodes
  // were made from.
  std::vector<Entry> read(const std::vector<std::string>* names, bool with_evidence,
                          v1::StatusReply& reply) const;

 private:
  using Entries = std::map<std::string, Entry, Fleet::ByName>;
  using Findings = std::vector<v1::FindingRecord>;

  const Seconds interval_;
  mutable std::mutex mutex_;
  Entries entries_;
  std::shared_ptr<const Findings> findings_ = std::make_shared<Findings>();
};

}  // namespace weft::controller
