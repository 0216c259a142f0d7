#include "common/topology/hostlist.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "common/text.h"

namespace weft {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMaxDigits = 18;  // so that every number fits in 64 bits

[[noreturn]] void refuse_hosts(std::string_view item, std::string_view why) {
  constexpr std::size_t kShown = 60;
  throw std::invalid_argument(fmt::format("host list '{}{}' {}", printable(item.substr(0, kShown)),
                                          item.size() > kShown ? "..." : "", why));
}

bool parse_digits(absl::string_view text, std::uint64_t& value) {
  return text.size() <= kMaxDigits && std::all_of(text.begin(), text.end(), absl::ascii_isdigit) &&
         absl::SimpleAtoi(text, &value);
}

// The numbers of one bracket's "01-04,07", of which there may be at most `room`.
std::vector<std::string> expand_ranges(std::string_view item, const std::string& ranges,
                                       std::size_t room) {
  std::vector<std::string> numbers;
  for (const absl::string_view range : absl::StrSplit(ranges, ',')) {
    const std::vector<absl::string_view> ends = absl::StrSplit(range, absl::MaxSplits('-', 1));
    const absl::string_view first = absl::StripAsciiWhitespace(ends.front());
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    if (!parse_digits(first, low) || !parse_digits(absl::StripAsciiWhitespace(ends.back()), high))
      refuse_hosts(item, "has something other than numbers and ranges between its brackets");
    if (low > high) refuse_hosts(item, "has a range that runs backwards");
    if (high - low >= room - numbers.size())
      refuse_hosts(item, fmt::format("goes past the limit of {} names", kMaxHostlistNames));
    for (std::uint64_t n = low; n <= high; ++n)
      numbers.push_back(fmt::format("{:0{}}", n, first.size()));
  }
  return numbers;
}

std::vector<std::string> expand_item(std::string_view item, std::size_t room) {
  if (room == 0)
    refuse_hosts(item, fmt::format("goes past the limit of {} names", kMaxHostlistNames));
  std::vector<std::string> names{""};
  for (std::string_view rest = item; !rest.empty();) {
    const bool bracket = rest.front() == '[';
    const std::size_t end = bracket ? rest.find(']') : rest.find('[');
    const std::string text(bracket ? rest.substr(1, end - 1) : rest.substr(0, end));
    if (bracket ? end == std::string_view::npos : text.find(']') != std::string::npos)
      refuse_hosts(item, "has a bracket without its partner");
    rest.remove_prefix(text.size() + (bracket ? 2 : 0));

    const auto pieces =
        bracket ? expand_ranges(item, text, room / names.size()) : std::vector{text};
    std::vector<std::string> longer;
    longer.reserve(names.size() * pieces.size());
    for (const std::string& name : names) {
      for (const std::string& piece : pieces) {
        if (name.size() + piece.size() > kMaxHostNameLength)
          refuse_hosts(item, fmt::format("has a name of over {} bytes", kMaxHostNameLength));
        longer.push_back(name + piece);
      }
    }
    names = std::move(longer);
  }
  return names;
}

// A name's text before its final number, and that number.
struct NumberedName {
  std::string_view stem;
  std::string_view digits;
  std::uint64_t value = 0;
};

NumberedName split_number(std::string_view name) {
  const std::size_t start = name.find_last_not_of(kDigits) + 1;
  NumberedName split{name.substr(0, start), name.substr(start)};
  if (!parse_digits({split.digits.data(), split.digits.size()}, split.value)) return {name, {}};
  return split;
}

std::string_view take_digits(std::string_view& text) {
  std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return digits;
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view list) {
  std::vector<std::string> names;
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t i = 0; i <= list.size(); ++i) {
    if (i < list.size()) {
      if (list[i] == '[' || list[i] == ']') in_brackets = list[i] == '[';
      if (in_brackets || (list[i] != ',' && !absl::ascii_isspace(list[i]))) continue;
    }
    if (i > start) {
      auto more = expand_item(list.substr(start, i - start), kMaxHostlistNames - names.size());
      std::ranges::move(more, std::back_inserter(names));
    }
    start = i + 1;
  }
  return names;
}

std::string fold_hostlist(std::vector<std::string> names) {
  std::ranges::sort(names, natural_less);
  names.erase(std::unique(names.begin(), names.end()), names.end());

  std::vector<std::string> items;
  for (std::size_t i = 0; i < names.size();) {
    const std::size_t begin = i;
    const std::string_view stem = split_number(names[i]).stem;
    std::vector<std::string> ranges;
    while (i < names.size()) {
      const NumberedName low = split_number(names[i]);
      if (low.digits.empty() || low.stem != stem) break;
      NumberedName high = low;
      const auto next = [&] {
        return fmt::format("{}{:0{}}", stem, high.value + 1, low.digits.size());
      };
      for (++i; i < names.size() && names[i] == next(); ++i) high = split_number(names[i]);
      ranges.push_back(high.value == low.value ? std::string(low.digits)
                                               : fmt::format("{}-{}", low.digits, high.digits));
    }
    i = std::max(i, begin + 1);
    items.push_back(i == begin + 1 ? names[begin]
                                   : fmt::format("{}[{}]", stem, absl::StrJoin(ranges, ",")));
  }
  return absl::StrJoin(items, ",");
}

bool natural_less(std::string_view a, std::string_view b) {
  std::string_view left = a;
  std::string_view right = b;
  while (!left.empty() && !right.empty()) {
    if (absl::ascii_isdigit(left.front()) && absl::ascii_isdigit(right.front())) {
      const std::string_view x = take_digits(left);
      const std::string_view y = take_digits(right);
      if (x != y) return x.size() != y.size() ? x.size() < y.size() : x < y;
    } else if (left.front() != right.front()) {
      return left < right;
    } else {
      left.remove_prefix(1);
      right.remove_prefix(1);
    }
  }
  return left.empty() && right.empty() ? a < b : left.empty();
}

}  // namespace weft
