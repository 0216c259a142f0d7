#include "daemon/controller/schema.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fmt/core.h>

#include <array>

#include "daemon/controller/sql.h"

namespace weft::controller {
namespace {

constexpr int kApplicationId = 0x57656674;  // "Weft"
constexpr int kBusyTimeoutMs = 2000;

// Entry i takes a store from version i to version i + 1. A released entry never changes.
constexpr std::array kMigrations{R"(
  CREATE TABLE state (key TEXT PRIMARY KEY, message BLOB NOT NULL);
  CREATE TABLE nodes (name TEXT PRIMARY KEY, message BLOB NOT NULL);
  CREATE TABLE readings (name TEXT PRIMARY KEY, message BLOB NOT NULL);
  CREATE TABLE findings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    since REAL NOT NULL,
    closed_at REAL NOT NULL,
    message BLOB NOT NULL);
  CREATE INDEX findings_by_closing ON findings (closed_at);
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    submitted REAL NOT NULL,
    message BLOB NOT NULL);
  CREATE TABLE run_events (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, message BLOB NOT NULL);
  CREATE INDEX run_events_by_run ON run_events (run);
)"};

int checked_version(SQLite::Database& database) {
  const std::string integrity = database.execAndGet("PRAGMA quick_check(1)");
  if (integrity != "ok") throw std::runtime_error("it is damaged: " + integrity);
  const bool is_empty = database.execAndGet("SELECT count(*) FROM sqlite_schema").getInt() == 0;
  if (!is_empty && database.execAndGet("PRAGMA application_id").getInt() != kApplicationId) {
    throw std::runtime_error("it is not Weft's");
  }
  const int version = database.execAndGet("PRAGMA user_version");
  if (version < 0 || version > std::ssize(kMigrations)) {
    throw std::runtime_error(
        fmt::format("it has version {}, from a newer Weft; this one knows up to {}", version,
                    kMigrations.size()));
  }
  return version;
}

}  // namespace

std::unique_ptr<SQLite::Database> open_database(const std::filesystem::path& file) {
  try {
    auto database = std::make_unique<SQLite::Database>(
        file.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, kBusyTimeoutMs);
    int version = checked_version(*database);
    database->exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
    while (version < std::ssize(kMigrations)) {
      SQLite::Transaction transaction(*database);
      database->exec(kMigrations.at(version));
      database->exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                                 kApplicationId, ++version));
      transaction.commit();
    }
    return database;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        fmt::format("cannot use the store {}: {}", file.string(), error.what()));
  }
}

void back_up_database(const std::filesystem::path& file, const std::filesystem::path& copy) {
  if (std::filesystem::exists(copy)) throw std::invalid_argument(copy.string() + " exists already");
  try {
    SQLite::Database database(file.string(), SQLite::OPEN_READONLY, kBusyTimeoutMs);
    checked_version(database);
    sql::run(database, "VACUUM INTO ?", copy.string());
  } catch (const std::runtime_error& error) {
    std::filesystem::remove(copy);
    throw std::runtime_error(fmt::format("cannot back up {}: {}", file.string(), error.what()));
  }
}

}  // namespace weft::controller
