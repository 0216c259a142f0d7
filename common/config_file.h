#pragma once

#include <string>
#include <vector>

namespace weft {

struct ConfigEntry {
  std::string key;                  // canonical
  std::vector<std::string> values;  // as they would be typed on a command line
  bool is_boolean = false;
  std::string origin;  // "file:line"
};

// "Data_Dir" and "data-dir" are one key.
std::string canonical_key(const std::string& key);

// Reads a flat TOML file. Throws std::invalid_argument with the file and the line.
std::vector<ConfigEntry> read_config(const std::string& path);

}  // namespace weft
