#include "daemon/controller/store.h"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>

#include "daemon/controller/schema.h"
#include "daemon/controller/sql.h"

namespace weft::controller {
namespace {

UniqueFd lock_folder(const std::filesystem::path& folder) {
  if (std::filesystem::create_directories(folder)) {
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all);
  }
  UniqueFd lock(checked(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                        "cannot open " + folder.string()));
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    throw std::runtime_error("another controller is using " + folder.string());
  }
  return lock;
}

}  // namespace

Store::Store(const std::filesystem::path& data_dir)
    : lock_(lock_folder(data_dir)), database_(open_database(data_dir / kStoreFile)) {}

Store::~Store() = default;

void Store::close() { database_.reset(); }

void Store::transact(const std::function<void()>& writes) {
  try {
    SQLite::Transaction transaction(*database_);
    writes();
    transaction.commit();
  } catch (const SQLite::Exception& error) {
    const std::string problem = fmt::format("the store cannot be written: {}", error.what());
    const std::lock_guard lock(problem_mutex_);
    if (std::exchange(problem_, problem) != problem) spdlog::error("{}", problem);
    throw std::runtime_error(problem);
  }
  const std::lock_guard lock(problem_mutex_);
  problem_.clear();
}

std::string Store::problem() const {
  const std::lock_guard lock(problem_mutex_);
  return problem_;
}

bool Store::try_transact(const std::function<void()>& writes) {
  try {
    transact(writes);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

void Store::save(const std::string& key, const google::protobuf::MessageLite& message) {
  sql::run(*database_, "REPLACE INTO state VALUES (?, ?)", key, message);
}

void Store::load(const std::string& key, google::protobuf::MessageLite& message) const {
  auto rows = sql::query(*database_, "SELECT message FROM state WHERE key = ?", key);
  if (rows.executeStep()) sql::parse(rows.getColumn(0), message);
}

void Store::save_node(const std::string& name, const v1::StoredNode& node) {
  sql::run(*database_, "REPLACE INTO nodes VALUES (?, ?)", name, node);
}

void Store::save_readings(const std::string& name, const v1::StoredReadings& readings) {
  sql::run(*database_, "REPLACE INTO readings VALUES (?, ?)", name, readings);
}

void Store::remove_node(const std::string& name) {
  sql::run(*database_, "DELETE FROM nodes WHERE name = ?", name);
  sql::run(*database_, "DELETE FROM readings WHERE name = ?", name);
}

void Store::load_nodes(
    const std::function<void(const std::string&, v1::StoredNode, v1::StoredReadings)>& take) const {
  auto rows = sql::query(*database_,
                         "SELECT name, nodes.message, readings.message "
                         "FROM nodes LEFT JOIN readings USING (name)");
  while (rows.executeStep()) {
    take(rows.getColumn(0), sql::parse<v1::StoredNode>(rows.getColumn(1)),
         sql::parse<v1::StoredReadings>(rows.getColumn(2)));
  }
}

void Store::save_finding(const v1::FindingRecord& record) {
  const v1::Finding& finding = record.finding();
  sql::run(*database_, "REPLACE INTO findings VALUES (?, ?, ?, ?)",
           static_cast<std::int64_t>(finding.id()), finding.since(), record.closed_at(), record);
}

std::vector<v1::FindingRecord> Store::open_findings() const {
  std::vector<v1::FindingRecord> open;
  auto rows = sql::query(*database_, "SELECT message FROM findings WHERE closed_at = 0");
  while (rows.executeStep()) open.push_back(sql::parse<v1::FindingRecord>(rows.getColumn(0)));
  return open;
}

std::uint64_t Store::last_finding_id() const {
  return database_->execAndGet("SELECT max(seq) FROM sqlite_sequence WHERE name = 'findings'")
      .getInt64();
}

}  // namespace weft::controller
