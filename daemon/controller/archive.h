#pragma once

#include <functional>
#include <optional>

#include "daemon/controller/store.h"
#include "daemon/runtime/event_loop.h"

namespace weft::controller {

// Runs and past findings, kept for a year. A run's record is a series of events, which clients
// read at their own pace, so that a slow one costs no memory.
class Archive {
 public:
  // A place in a walk over runs or findings, newest first.
  struct Cursor {
    std::int64_t below = INT64_MAX;
    bool at_end = false;
  };

  Archive(EventLoop& loop, Store& store);

  // These two have reached the disk when they return, and throw otherwise. add() sets the id.
  void add(v1::Run& run);
  void append(std::uint64_t id, const v1::RunEvent& event, const v1::Run* changed);

  // The latest if `id` is 0. Throws std::invalid_argument if there is none.
  v1::Run run(std::uint64_t id) const;
  // Moves `position` on to the event that it returns.
  std::optional<v1::RunEvent> event_after(std::uint64_t id, std::int64_t& position) const;
  std::optional<v1::FindingRecord> finding(std::uint64_t id) const;

  // One page of those that lie within the request's times, so that the loop is never held long.
  std::vector<v1::Run> runs(const v1::HistoryRequest& request, Cursor& cursor) const;
  std::vector<v1::FindingRecord> findings(const v1::HistoryRequest& request, Cursor& cursor) const;

 private:
  void prune();

  Store& store_;
  const double opened_at_ = unix_now();
  const Instant opened_ = steady_now();
  EventLoop::Timer pruning_;
};

}  // namespace weft::controller
