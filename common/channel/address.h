#pragma once

#include <string>

namespace weft {

constexpr int kControllerPort = 24810;
constexpr int kAgentMetricsPort = 24811;
constexpr int kControllerMetricsPort = 24812;

struct Address {
  std::string host;
  int port = 0;

  // Reads HOST:PORT, [IPV6]:PORT, HOST, or :PORT for every interface.
  static Address parse(const std::string& text, int default_port);
  std::string to_string() const;
};

}  // namespace weft
