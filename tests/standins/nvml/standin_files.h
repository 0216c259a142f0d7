#pragma once

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

namespace weft::standin {

inline std::string contents(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  try {
    return {std::istreambuf_iterator<char>(file), {}};
  } catch (const std::ios::failure&) {
    return "";  // a file in /proc, whose process has just ended
  }
}

// A file in the folder of the stand-in node; empty if it is missing.
inline std::string node_file(const std::string& name) {
  const char* folder = std::getenv("WEFT_STANDIN_DIR");
  return folder != nullptr ? contents(std::string(folder) + "/" + name) : "";
}

}  // namespace weft::standin
