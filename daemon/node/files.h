#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace weft::node {

namespace fs = std::filesystem;

// Devices vanish and drivers refuse reads at any time, so none of these throws.

// A file's first 16 MiB, less a byte-order mark and surrounding space; empty if unreadable.
std::string read_text(const fs::path& file);
std::optional<uint64_t> read_number(const fs::path& file);
// In natural order.
std::vector<std::string> list_names(const fs::path& directory);
// The last component of a symbolic link's target.
std::string link_name(const fs::path& link);
bool is_there(const fs::path& path);

std::vector<std::string> split(const std::string& text, const char* separators);
// The two sides of the first '=', trimmed.
std::pair<std::string, std::string> split_setting(const std::string& text);
// The NAME=VALUE lines of a file such as nccl.conf or slurm.conf, without those commented out.
std::vector<std::pair<std::string, std::string>> parse_settings(const std::string& text);

}  // namespace weft::node
