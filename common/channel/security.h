#pragma once

#include <string>

namespace CLI {
class App;
}

namespace weft {

// How a program protects its channel to the others: mutual TLS, unless `insecure`.
struct Security {
  bool insecure = false;
  std::string credentials;
};

void add_security_flags(CLI::App& app, Security& security, const std::string& credentials_help);

}  // namespace weft
