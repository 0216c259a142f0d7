#pragma once

// Values as nccl-tests reads them, except that nothing is ignored or replaced by a default. Letter
// case and surrounding spaces do not matter. All throw std::invalid_argument.

#include <cstdint>
#include <string>
#include <vector>

#include "weft/v1/sweep.pb.h"

namespace weft::bench {

// "8", "1K", "1.5G", "64MiB": powers of 1024.
uint64_t parse_size(const std::string& text);

// Decimal, 0x hexadecimal or 0 octal.
int64_t parse_integer(const std::string& text, int64_t least, int64_t most);

// The position of `text` among `choices`.
size_t parse_choice(const std::string& text, const std::vector<std::string>& choices);

// Enum values, from names that may be separated by commas. `all` names every one.
struct Selection {
  std::vector<int> values;
  bool all = false;
};
Selection parse_collectives(const std::vector<std::string>& texts);
Selection parse_datatypes(const std::vector<std::string>& texts);
Selection parse_reductions(const std::vector<std::string>& texts);

}  // namespace weft::bench
