#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weft {

// Text from outside, made safe for a terminal or a log: control characters and invalid UTF-8
// are shown as \xNN.
std::string printable(std::string_view text);

// "24.8 MB/s", in powers of ten as link rates are.
std::string format_bandwidth(double bytes_per_second);

// "400 Gb/s", as ports and cables are labelled.
std::string format_link_rate(double bytes_per_second);

// "850 us", "42 s", "3.2 h".
std::string format_duration(double seconds);

// The seconds in "30s", "1h30m" or "7 D". A number needs its unit.
std::optional<double> parse_duration(const std::string& typed);

// "2027-01-02T12:00:00Z".
std::string format_time(double unix_seconds);

}  // namespace weft
