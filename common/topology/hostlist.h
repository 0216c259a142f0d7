#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

inline constexpr std::size_t kMaxHostlistNames = 1'000'000;
inline constexpr std::size_t kMaxHostlistBytes = 32 << 20;  // of those names together
inline constexpr std::size_t kMaxHostNameLength = 255;

// What is left of these limits, for the lists of one file to share.
struct HostlistRoom {
  std::size_t names = kMaxHostlistNames;
  std::size_t bytes = kMaxHostlistBytes;
};

// The names in a Slurm host list such as "rack[1-2]n[01-04,07],login", in its order and with its
// repeats. Throws std::invalid_argument on bad syntax or past the limits above.
std::vector<std::string> expand_hostlist(std::string_view list);
std::vector<std::string> expand_hostlist(std::string_view list, HostlistRoom& room);

// A host list of these names, each once: {"n2", "n1", "n3"} gives "n[1-3]".
std::string fold_hostlist(std::vector<std::string> names);

// Orders runs of digits by their value, so that n2 comes before n10.
bool natural_less(std::string_view a, std::string_view b);
// Leaves each name once, in that order.
void sort_names(std::vector<std::string>& names);

}  // namespace weft
