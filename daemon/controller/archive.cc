#include "daemon/controller/archive.h"

#include <fmt/core.h>

#include "daemon/controller/sql.h"

namespace weft::controller {
namespace {

constexpr Seconds kRetention{366 * 24 * 3600};
constexpr Seconds kPruneInterval{3600};
constexpr int kPageRows = 64;

std::int64_t as_key(std::uint64_t id) { return static_cast<std::int64_t>(id); }

template <typename Message>
std::vector<Message> read_page(const SQLite::Database& database, const char* query,
                               const v1::HistoryRequest& request, Archive::Cursor& cursor) {
  const double until = request.until() > 0 ? request.until() : std::numeric_limits<double>::max();
  auto rows = sql::query(database, query, cursor.below, request.since(), until, kPageRows);
  std::vector<Message> page;
  while (rows.executeStep()) {
    cursor.below = rows.getColumn(0).getInt64();
    page.push_back(sql::parse<Message>(rows.getColumn(1)));
  }
  cursor.at_end = page.size() < kPageRows;
  return page;
}

}  // namespace

Archive::Archive(EventLoop& loop, Store& store) : store_(store), pruning_(loop) { prune(); }

void Archive::prune() {
  pruning_.start(kPruneInterval, [this] { prune(); });
  // A wall clock that jumps ahead must not take the history with it.
  const double now = std::min(unix_now(), opened_at_ + (steady_now() - opened_).count());
  const double cutoff = now - kRetention.count();
  store_.try_transact([&] {
    SQLite::Database& database = store_.database();
    sql::run(database,
             "DELETE FROM run_events WHERE run IN (SELECT id FROM runs WHERE submitted < ?)",
             cutoff);
    sql::run(database, "DELETE FROM runs WHERE submitted < ?", cutoff);
    sql::run(database, "DELETE FROM findings WHERE closed_at > 0 AND closed_at < ?", cutoff);
  });
}

void Archive::add(v1::Run& run) {
  store_.transact([&] {
    SQLite::Database& database = store_.database();
    sql::run(database, "INSERT INTO runs VALUES (NULL, ?, '')", run.submitted());
    run.set_id(database.getLastInsertRowid());
    sql::run(database, "UPDATE runs SET message = ? WHERE id = ?", run, as_key(run.id()));
  });
}

void Archive::append(std::uint64_t id, const v1::RunEvent& event, const v1::Run* changed) {
  store_.transact([&] {
    SQLite::Database& database = store_.database();
    sql::run(database, "INSERT INTO run_events VALUES (NULL, ?, ?)", as_key(id), event);
    if (changed != nullptr) {
      sql::run(database, "UPDATE runs SET message = ? WHERE id = ?", *changed, as_key(id));
    }
  });
}

v1::Run Archive::run(std::uint64_t id) const {
  auto rows =
      id == 0 ? sql::query(store_.database(), "SELECT message FROM runs ORDER BY id DESC LIMIT 1")
              : sql::query(store_.database(), "SELECT message FROM runs WHERE id = ?", as_key(id));
  if (rows.executeStep()) return sql::parse<v1::Run>(rows.getColumn(0));
  throw std::invalid_argument(
      id == 0 ? "there is no run yet; 'weft sweep' makes one"
              : fmt::format("there is no run {}; 'weft history' lists them", id));
}

std::optional<v1::RunEvent> Archive::event_after(std::uint64_t id, std::int64_t& position) const {
  auto rows =
      sql::query(store_.database(),
                 "SELECT id, message FROM run_events WHERE run = ? AND id > ? ORDER BY id LIMIT 1",
                 as_key(id), position);
  if (!rows.executeStep()) return std::nullopt;
  position = rows.getColumn(0).getInt64();
  return sql::parse<v1::RunEvent>(rows.getColumn(1));
}

std::optional<v1::FindingRecord> Archive::finding(std::uint64_t id) const {
  auto rows =
      sql::query(store_.database(), "SELECT message FROM findings WHERE id = ?", as_key(id));
  if (!rows.executeStep()) return std::nullopt;
  return sql::parse<v1::FindingRecord>(rows.getColumn(0));
}

std::vector<v1::Run> Archive::runs(const v1::HistoryRequest& request, Cursor& cursor) const {
  return read_page<v1::Run>(store_.database(),
                            "SELECT id, message FROM runs WHERE id < ? "
                            "AND submitted BETWEEN ? AND ? ORDER BY id DESC LIMIT ?",
                            request, cursor);
}

std::vector<v1::FindingRecord> Archive::findings(const v1::HistoryRequest& request,
                                                 Cursor& cursor) const {
  return read_page<v1::FindingRecord>(
      store_.database(),
      "SELECT id, message FROM findings WHERE id < ? AND (closed_at = 0 OR closed_at >= ?) "
      "AND since <= ? ORDER BY id DESC LIMIT ?",
      request, cursor);
}

}  // namespace weft::controller
