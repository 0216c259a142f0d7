#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

#include "common/text.h"

namespace weft {

// Throws unless `name` can stand for itself in a host list and on a terminal.
inline void validate_name(const char* kind, const std::string& name) {
  constexpr size_t kLongest = 253;
  if (name.empty() || name.size() > kLongest || printable(name) != name ||
      name.find_first_of(" ,[]") != std::string::npos) {
    throw std::invalid_argument(
        fmt::format("'{:.80}' cannot name a {}: it takes 1 to {} bytes, with no space, comma, "
                    "bracket or control character",
                    printable(name), kind, kLongest));
  }
}

}  // namespace weft
