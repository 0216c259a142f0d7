#include "bench_core/flags/values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "bench_core/sweep/catalog.h"

namespace weft::bench {
namespace {

std::string tidy(absl::string_view text) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
}

template <typename Row, typename OtherName>
Selection select(const std::vector<std::string>& texts, std::span<const Row> table,
                 OtherName other_name) {
  std::vector<std::string> names;
  for (const Row& row : table) names.emplace_back(row.name);
  names.emplace_back("all");

  Selection selection;
  const auto add = [&](int value) {
    if (std::ranges::count(selection.values, value) == 0) selection.values.push_back(value);
  };
  for (const std::string& text : texts) {
    for (const absl::string_view piece : absl::StrSplit(text, ',')) {
      const std::string name = tidy(piece);
      const auto alias = std::ranges::find(table, name, other_name);
      const size_t index = alias != table.end() ? alias - table.begin() : parse_choice(name, names);
      if (index < table.size()) {
        add(table[index].id);
        continue;
      }
      selection.all = true;
      for (const Row& row : table) add(row.id);
    }
  }
  return selection;
}

}  // namespace

uint64_t parse_size(const std::string& text) {
  const std::string lower = tidy(text);
  absl::string_view number = lower;
  if (!absl::ConsumeSuffix(&number, "ib")) absl::ConsumeSuffix(&number, "b");
  const size_t unit = number.empty() ? std::string::npos : std::string("kmgt").find(number.back());
  if (unit != std::string::npos) number.remove_suffix(1);
  double value = 0;
  const bool readable = absl::SimpleAtod(number, &value);
  if (unit != std::string::npos) value = std::ldexp(value, 10 * static_cast<int>(unit + 1));
  if (!readable || std::isnan(value) || value < 0 || value >= 0x1p63) {
    throw std::invalid_argument(fmt::format("'{}' is no size, such as 8, 1K or 1.5G", text));
  }
  return static_cast<uint64_t>(value);
}

int64_t parse_integer(const std::string& text, int64_t least, int64_t most) {
  const std::string digits = tidy(text);
  char* end = nullptr;
  const int64_t value = std::strtoll(digits.c_str(), &end, 0);
  if (digits.empty() || *end != '\0' || value < least || value > most) {
    throw std::invalid_argument(
        fmt::format("'{}' is no whole number from {} to {}", text, least, most));
  }
  return value;
}

size_t parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, tidy(text));
  if (found == choices.end()) {
    throw std::invalid_argument(fmt::format("'{}' is none of {}", text, fmt::join(choices, ", ")));
  }
  return found - choices.begin();
}

Selection parse_collectives(const std::vector<std::string>& texts) {
  return select(texts, collectives(),
                [](const CollectiveInfo& row) { return fmt::format("{}_perf", row.name); });
}

Selection parse_datatypes(const std::vector<std::string>& texts) {
  return select(texts, datatypes(), &DatatypeInfo::nccl_tests_name);
}

Selection parse_reductions(const std::vector<std::string>& texts) {
  return select(texts, reductions(), &ReductionInfo::name);
}

}  // namespace weft::bench
