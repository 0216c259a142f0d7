#include "bench_core/readers/nccl_row.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include <algorithm>
#include <cmath>

#include "bench_core/readers/foreign.h"

namespace weft::bench {
namespace {

constexpr size_t kDateLength = 10;
constexpr size_t kIterationColumns = 4;  // that -I 1 adds

bool is_digits(std::string_view word) { return std::ranges::all_of(word, absl::ascii_isdigit); }

// Where a time stamp such as 2026-08-06T14:10:20Z starts in a word.
size_t stamp_in(std::string_view word) {
  const size_t t = word.find('T');
  const bool is_stamp = t != std::string_view::npos && t >= kDateLength && word[t - 3] == '-';
  return is_stamp ? t - kDateLength : std::string_view::npos;
}

double time_of(std::string_view stamp) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, std::string(stamp), &time, nullptr)) return 0;
  return static_cast<double>(absl::ToUnixSeconds(time));
}

// A prefix that recurs in mid-row is glued to the field before it.
std::string_view without_prefix(std::string_view word, std::string_view label) {
  if (!label.empty() && word.ends_with(label)) word.remove_suffix(label.size());
  // Patched programs begin whatever they print with "BenchTime(), common.cu:561,".
  if (word.ends_with(',') && word.find(".cu:") != std::string_view::npos) return "";
  if (word.ends_with("(),")) {
    return word.substr(0, word.starts_with("N/A") ? 3 : word.find_first_not_of("-+.0123456789e"));
  }
  return word.substr(0, stamp_in(word));
}

std::optional<double> value_in(std::string_view word) {
  return word == "N/A" || word == "n/a" ? NAN : number_in(word);
}

}  // namespace

std::optional<Columns> Columns::from_header(Words words) {
  const auto has = [&](std::string_view name) { return std::ranges::count(words, name) > 0; };
  const auto first = std::ranges::find(words, "algbw");
  if (!has("busbw") || !has("type") || first == words.end()) return std::nullopt;
  const auto second = std::find(first + 1, words.end(), "algbw");
  Columns columns;
  columns.halves = second == words.end() ? 1 : 2;
  if (second != words.end()) columns.width = std::clamp<size_t>(second - first, 4, 16);
  columns.has_redop = has("redop");
  columns.counts_wrong = has("#wrong");
  // The first release gave milliseconds.
  if (has("bytes") && has("N")) columns.time_unit = 1e-3;
  return columns;
}

std::optional<NcclRow> NcclRow::start(Words words, std::string_view label) {
  for (size_t at = 2; at < words.size(); ++at) {
    if (!is_digits(words[at - 2]) || !is_digits(words[at - 1])) continue;
    const auto datatype = datatype_named(without_prefix(words[at], label));
    if (!datatype) continue;
    NcclRow row;
    row.size_ = as_count(number_in(words[at - 2]).value_or(0));
    row.count_ = as_count(number_in(words[at - 1]).value_or(0));
    row.datatype_ = *datatype;
    for (const std::string_view word : words.first(at - 2)) {
      if (stamp_in(word) == 0) row.timestamp_ = time_of(word);
    }
    Words rest = words.subspan(at + 1);
    if (!rest.empty()) {
      const std::string_view redop = without_prefix(rest.front(), label);
      row.reduction_ = reduction_named(redop);
      row.has_redop_ = row.reduction_ || redop == "none";
    }
    row.take_values(rest.subspan(row.has_redop_ ? 1 : 0), label);
    return row;
  }
  return std::nullopt;
}

void NcclRow::take_values(Words words, std::string_view label) {
  for (const std::string_view word : words) {
    std::optional<double> value = value_in(word);
    if (!value) {
      const std::string_view bare = without_prefix(word, label);
      if (bare.empty()) continue;
      value = value_in(bare);
    }
    if (!value || filled_ == kMostValues) return;
    values_[filled_++] = *value;
  }
}

bool NcclRow::resume(Words words, std::string_view label, const Columns& columns) {
  const auto first =
      std::ranges::find_if(words, [](auto word) { return value_in(word).has_value(); });
  const size_t before = filled_;
  take_values({first, words.end()}, label);
  // Halves are printed at one go.
  if (filled_ > before && (filled_ - before) % columns.width == 0) return true;
  filled_ = before;
  return false;
}

bool NcclRow::is_whole(const Columns& columns) const {
  return filled_ >= columns.halves * columns.width && filled_ % kIterationColumns <= 1;
}

void NcclRow::add_to(std::vector<v1::Measurement>& rows, const Columns& columns) const {
  // A value more than the halves hold is the root. In a row that breaks off, its form must tell.
  const bool whole = is_whole(columns);
  const bool has_root = whole ? filled_ % columns.width == 1 : filled_ > 0 && values_[0] <= 0;
  if (!whole && !has_root) return;
  const size_t width = whole ? filled_ / columns.halves : columns.width;
  const size_t first = has_root ? 1 : 0;
  for (size_t half = 0; half < columns.halves && first + (half + 1) * width <= filled_; ++half) {
    const auto value = [&](size_t column) { return values_[first + half * width + column]; };
    const auto figure = [&](size_t column) { return std::fmax(value(column), 0); };
    if (std::isnan(value(0))) continue;
    v1::Measurement& row = rows.emplace_back();
    row.set_size_bytes(size_);
    row.set_count(count_);
    row.set_datatype(datatype_);
    if (reduction_) row.set_reduction(*reduction_);
    if (has_root && values_[0] >= 0) row.set_root(as_count(values_[0]));
    row.set_in_place(half == 1);
    row.set_timestamp(timestamp_);
    row.set_time_seconds(figure(0) * columns.time_unit);
    row.set_algorithm_bandwidth(std::round(figure(1) * 1e9));
    row.set_bus_bandwidth(std::round(figure(2) * 1e9));
    // The largest error is no count. Whether it was too large is for the footer to say.
    if (!std::isnan(value(3))) row.set_wrong(columns.counts_wrong ? as_count(value(3)) : 0);
    if (width != 4 + kIterationColumns) continue;
    row.set_min_seconds(figure(4) * 1e-6);
    row.set_max_seconds(figure(5) * 1e-6);
    row.set_p99_seconds(figure(6) * 1e-6);
    row.set_spread_ratio(figure(7) / 100);
  }
}

}  // namespace weft::bench
