#include "common/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/chrono.h>
#include <google/protobuf/stubs/common.h>

#include <array>
#include <cmath>
#include <span>

namespace weft {
namespace {

struct Unit {
  double size;
  const char* name;
};

std::string in_largest_unit(double value, std::span<const Unit> units) {
  const Unit* best = units.data();
  for (const Unit& unit : units) {
    if (value >= unit.size) best = &unit;
  }
  const double scaled = value / best->size;
  return scaled >= 100 ? fmt::format("{:.0f} {}", scaled, best->name)
                       : fmt::format("{:.3g} {}", scaled, best->name);
}

}  // namespace

std::string printable(std::string_view text) {
  const bool valid = google::protobuf::internal::IsStructurallyValidUTF8(
      text.data(), static_cast<int>(text.size()));
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    // U+0080 to U+009F are control characters too, and some terminals obey them.
    const bool c1 = valid && byte == 0xc2 && static_cast<unsigned char>(text[i + 1]) < 0xa0;
    if (c1) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
    } else if (byte < 0x20 || byte == 0x7f || (byte > 0x7f && !valid)) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::string format_bandwidth(double bytes_per_second) {
  static constexpr std::array<Unit, 5> kUnits{
      {{1, "B/s"}, {1e3, "kB/s"}, {1e6, "MB/s"}, {1e9, "GB/s"}, {1e12, "TB/s"}}};
  return in_largest_unit(bytes_per_second, kUnits);
}

std::string format_link_rate(double bytes_per_second) {
  return fmt::format("{:g} Gb/s", bytes_per_second * 8e-9);
}

std::string format_duration(double seconds) {
  static constexpr std::array<Unit, 6> kUnits{
      {{1e-6, "us"}, {1e-3, "ms"}, {1, "s"}, {60, "min"}, {3600, "h"}, {86400, "d"}}};
  return in_largest_unit(seconds, kUnits);
}

std::optional<double> parse_duration(const std::string& typed) {
  const std::string text = absl::AsciiStrToLower(absl::StrReplaceAll(typed, {{" ", ""}}));
  double seconds = NAN;
  if (absl::Duration duration; absl::ParseDuration(text, &duration)) {
    seconds = absl::ToDoubleSeconds(duration);
  } else if (double days = 0;
             text.ends_with('d') && absl::SimpleAtod(text.substr(0, text.size() - 1), &days)) {
    seconds = days * 24 * 3600;
  }
  return std::isfinite(seconds) ? std::optional(seconds) : std::nullopt;
}

std::string format_time(double unix_seconds) {
  return fmt::format("{:%FT%TZ}", fmt::gmtime(static_cast<std::time_t>(unix_seconds)));
}

}  // namespace weft
