#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "common/unique_fd.h"
#include "weft/v1/store.pb.h"

namespace SQLite {
class Database;
}

namespace weft::controller {

// What must survive a restart, in one SQLite file. Writes belong inside a transaction.
class Store {
 public:
  // Refuses a folder that another controller uses, and a file that is damaged or too new.
  explicit Store(const std::filesystem::path& data_dir);
  ~Store();
  // Leaves everything in the one file. Only problem() may be called afterwards.
  void close();

  // All of `writes` is on disk when this returns, or none of it and this throws.
  void transact(const std::function<void()>& writes);
  // For work that must go on without the disk. A failure becomes problem().
  bool try_transact(const std::function<void()>& writes);
  // Empty while the latest write succeeded. Any thread may ask.
  std::string problem() const;

  // For the archive, which has its own tables.
  SQLite::Database& database() { return *database_; }

  // Named messages. load() gives an empty one if there is none.
  void save(const std::string& key, const google::protobuf::MessageLite& message);
  template <typename Message>
  Message load(const std::string& key) const {
    Message message;
    load(key, message);
    return message;
  }

  void save_node(const std::string& name, const v1::StoredNode& node);
  void save_readings(const std::string& name, const v1::StoredReadings& readings);
  void remove_node(const std::string& name);
  void load_nodes(const std::function<void(const std::string&, v1::StoredNode, v1::StoredReadings)>&
                      take) const;

  void save_finding(const v1::FindingRecord& record);
  std::vector<v1::FindingRecord> open_findings() const;
  std::uint64_t last_finding_id() const;

 private:
  void load(const std::string& key, google::protobuf::MessageLite& message) const;

  UniqueFd lock_;
  std::unique_ptr<SQLite::Database> database_;
  mutable std::mutex problem_mutex_;
  std::string problem_;
};

}  // namespace weft::controller
