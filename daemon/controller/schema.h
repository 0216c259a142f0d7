#pragma once

#include <filesystem>
#include <memory>

namespace SQLite {
class Database;
}

namespace weft::controller {

constexpr const char* kStoreFile = "weft.db";

// Creates the file or brings it up to date. One that is damaged, foreign or from a later release
// is refused and left as it is.
std::unique_ptr<SQLite::Database> open_database(const std::filesystem::path& file);

// Writes a consistent copy of a store, which may be in use, to a new file.
void back_up_database(const std::filesystem::path& file, const std::filesystem::path& copy);

}  // namespace weft::controller
