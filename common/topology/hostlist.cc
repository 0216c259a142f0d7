#include "common/topology/hostlist.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <span>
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

// A few bytes can stand for gigabytes, so names are counted before they are made.
void spend(HostlistRoom& room, std::string_view item, std::uint64_t names, std::uint64_t bytes) {
  if (names > room.names)
    refuse_hosts(item, fmt::format("goes past the limit of {} names", kMaxHostlistNames));
  if (bytes > room.bytes)
    refuse_hosts(item,
                 fmt::format("goes past the limit of {} MiB of names", kMaxHostlistBytes >> 20));
  room.names -= names;
  room.bytes -= bytes;
}

// Plain text, and the numbers of the bracket after it, if there is one.
struct Segment {
  struct Range {
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    std::size_t width = 0;
  };
  std::string_view text;
  std::vector<Range> ranges;
};

Segment::Range parse_range(std::string_view item, absl::string_view text) {
  const std::vector<absl::string_view> ends = absl::StrSplit(text, absl::MaxSplits('-', 1));
  const absl::string_view first = absl::StripAsciiWhitespace(ends.front());
  Segment::Range range{.width = first.size()};
  if (!parse_digits(first, range.low) ||
      !parse_digits(absl::StripAsciiWhitespace(ends.back()), range.high))
    refuse_hosts(item, "has something other than numbers and ranges between its brackets");
  if (range.low > range.high) refuse_hosts(item, "has a range that runs backwards");
  return range;
}

std::vector<Segment> parse_item(std::string_view item, HostlistRoom& room) {
  constexpr std::uint64_t kTooMany = kMaxHostlistNames + 1;
  std::vector<Segment> segments;
  std::uint64_t count = 1;
  std::size_t longest = 0;
  for (std::string_view rest = item; !rest.empty();) {
    const std::size_t open = rest.find('[');
    const std::size_t close = rest.find(']');
    if (close < open || (open != close && close == std::string_view::npos))
      refuse_hosts(item, "has a bracket without its partner");
    Segment& segment = segments.emplace_back(Segment{rest.substr(0, open)});
    std::size_t widest = 0;
    if (open != close) {
      std::uint64_t numbers = 0;
      const absl::string_view inside(rest.data() + open + 1, close - open - 1);
      for (const absl::string_view text : absl::StrSplit(inside, ',')) {
        const auto& range = segment.ranges.emplace_back(parse_range(item, text));
        numbers = std::min(numbers + range.high - range.low + 1, kTooMany);
        widest = std::max({widest, range.width, fmt::formatted_size("{}", range.high)});
      }
      count = std::min(count * numbers, kTooMany);
    }
    longest += segment.text.size() + widest;
    if (longest > kMaxHostNameLength)
      refuse_hosts(item, fmt::format("has a name of over {} bytes", kMaxHostNameLength));
    rest.remove_prefix(open != close ? close + 1 : rest.size());
  }
  spend(room, item, count, count * longest);
  return segments;
}

void add_names(std::span<const Segment> segments, std::string& start,
               std::vector<std::string>& names) {
  if (segments.empty()) return names.push_back(start);
  start += segments.front().text;
  if (segments.front().ranges.empty()) return names.push_back(start);
  const std::size_t kept = start.size();
  for (const auto& [low, high, width] : segments.front().ranges) {
    for (std::uint64_t number = low; number <= high; ++number) {
      start.resize(kept);
      fmt::format_to(std::back_inserter(start), "{:0{}}", number, width);
      add_names(segments.subspan(1), start, names);
    }
  }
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
  while (text.starts_with('0')) text.remove_prefix(1);
  std::size_t count = 0;
  while (count < text.size() && absl::ascii_isdigit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view list) {
  HostlistRoom room;
  return expand_hostlist(list, room);
}

std::vector<std::string> expand_hostlist(std::string_view list, HostlistRoom& room) {
  std::vector<std::string> names;
  std::size_t start = 0;
  bool in_brackets = false;
  for (std::size_t i = 0; i <= list.size(); ++i) {
    if (i < list.size()) {
      if (list[i] == '[' || list[i] == ']') in_brackets = list[i] == '[';
      if (in_brackets || (list[i] != ',' && !absl::ascii_isspace(list[i]))) continue;
    }
    if (i > start) {
      std::string name;
      add_names(parse_item(list.substr(start, i - start), room), name, names);
    }
    start = i + 1;
  }
  return names;
}

void sort_names(std::vector<std::string>& names) {
  if (!std::ranges::is_sorted(names, natural_less)) std::ranges::sort(names, natural_less);
  names.erase(std::unique(names.begin(), names.end()), names.end());
}

std::string fold_hostlist(std::vector<std::string> names) {
  sort_names(names);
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
