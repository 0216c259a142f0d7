#pragma once

#include <fmt/core.h>

#include <string>

namespace weft::node {

// As ports and cables are labelled: "400 Gb/s".
inline std::string format_link_rate(double bytes_per_second) {
  return fmt::format("{:g} Gb/s", bytes_per_second * 8e-9);
}

}  // namespace weft::node
