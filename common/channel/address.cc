#include "common/channel/address.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <regex>
#include <stdexcept>

namespace weft {

Address Address::parse(const std::string& text, int default_port) {
  static const std::regex kForm(R"((?:\[([\w:.%]{2,64})\]|([\w.-]{0,253}))(?::(\d{1,5}))?)");
  const std::string trimmed(absl::StripAsciiWhitespace(text));
  std::smatch parts;
  if (!trimmed.empty() && std::regex_match(trimmed, parts, kForm)) {
    Address address{.host = parts[1].str() + parts[2].str(),
                    .port = parts[3].matched ? std::stoi(parts[3]) : default_port};
    if (address.host.empty()) address.host = "0.0.0.0";
    if (address.port <= 65535) return address;
  }
  throw std::invalid_argument(fmt::format("'{}' is not an address of the form HOST:PORT", text));
}

std::string Address::to_string() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

}  // namespace weft
