#pragma once

#include <span>
#include <string>
#include <vector>

namespace weft::fuzz {

// One of the parsers that Weft wrote itself.
struct Parser {
  const char* name;
  // Returns whether the input was accepted. Anything but that or a plain refusal is a bug.
  bool (*accepts)(const std::string& input);
  std::vector<std::string> seeds;  // each of which it accepts
};

std::span<const Parser> parsers();

}  // namespace weft::fuzz
