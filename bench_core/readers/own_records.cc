#include "bench_core/readers/own_records.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>

#include "bench_core/readers/foreign.h"

namespace weft::bench {
namespace {

constexpr size_t kMostFields = 128;

std::vector<std::string> cells_of(std::string_view line, char delimiter) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (quoted && line.substr(at, 2) == "\"\"") {
      cells.back() += line[++at];
    } else if (line[at] == '"') {
      quoted = !quoted;
    } else if (line[at] == delimiter && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[at];
    }
  }
  for (std::string& cell : cells) absl::StripAsciiWhitespace(&cell);
  return cells;
}

// Nothing, unless the line names Weft's columns.
std::optional<char> delimiter_of_header(std::string_view line) {
  if (line.find('_') == std::string_view::npos || line.find(':') != std::string_view::npos)
    return {};
  const std::string lower = absl::AsciiStrToLower({line.data(), line.size()});
  if (lower.find("test_name") == std::string::npos || lower.find("size_bytes") == std::string::npos)
    return {};
  const size_t first = line.find_first_of(",;\t|");
  return first == std::string_view::npos ? ',' : line[first];
}

std::string lower_case(std::string_view text) {
  return absl::AsciiStrToLower({text.data(), text.size()});
}

template <typename Value>
Value required(std::optional<Value> value, const Fields& fields, std::string_view key) {
  if (value) return *value;
  throw std::invalid_argument(fields.text(key).empty()
                                  ? fmt::format("it has no {}", key)
                                  : fmt::format("'{:.40}' is no known {}", fields.text(key), key));
}

void read_statistics(const Fields& fields, v1::Measurement& row) {
  v1::StopReason reason{};
  const std::string word = absl::AsciiStrToUpper(std::string(fields.text("stop_reason")));
  if (!v1::StopReason_Parse("STOP_REASON_" + word, &reason)) return;
  const auto figure = [&](std::string_view key) { return fields.number(key).value_or(0); };
  row.set_stop_reason(reason);
  row.set_min_seconds(figure("min_time_seconds"));
  row.set_p99_seconds(figure("p99_time_seconds"));
  row.set_max_seconds(figure("max_time_seconds"));
  row.set_spread_ratio(figure("spread_ratio"));
  row.set_imbalance_ratio(figure("imbalance_ratio"));
  row.set_starved_ratio(figure("starved_ratio"));
  row.set_operations(as_count(figure("operations")));
}

}  // namespace

void Fields::set(std::string_view key, std::string_view value) {
  if (value.empty() || used_ == kMostFields) return;
  if (used_ == entries_.size()) entries_.emplace_back();
  entries_[used_].first = key;
  entries_[used_++].second = value;
}

std::string_view Fields::text(std::string_view key) const {
  for (size_t index = 0; index < used_; ++index) {
    if (entries_[index].first == key) return entries_[index].second;
  }
  return "";
}

std::optional<double> Fields::number(std::string_view key) const {
  const std::string_view value = text(key);
  if (value.empty()) return std::nullopt;
  if (const auto parsed = number_in(value)) return parsed;
  throw std::invalid_argument(
      fmt::format("{} is '{:.40}', which is no plain number with a decimal point", key, value));
}

v1::Measurement OwnRecords::measurement_of(const Fields& fields) const {
  const auto needed = [&](std::string_view key) {
    const double value = required(fields.number(key), fields, key);
    // number() takes NaN and infinity for 0, as nccl-tests means them. Weft writes neither.
    if (absl::ascii_isdigit(fields.text(key).front())) return value;
    throw std::invalid_argument(fmt::format("{} cannot be '{:.40}'", key, fields.text(key)));
  };
  const auto count = [&](std::string_view key) { return as_count(fields.number(key).value_or(0)); };
  if (fields.text("test_name").empty()) throw std::invalid_argument("it has no test_name");
  v1::Measurement row;
  row.set_collective(collective_named(fields.text("test_name")).value_or(v1::Collective()));
  row.set_size_bytes(as_count(needed("size_bytes")));
  row.set_datatype(required(datatype_named(fields.text("datatype")), fields, "datatype"));
  if (const std::string_view op = fields.text("op"); !op.empty() && lower_case(op) != "none") {
    row.set_reduction(required(reduction_named(op), fields, "op"));
  }
  row.set_in_place(lower_case(fields.text("placement")) == "in");
  row.set_backend(lower_case(fields.text("backend")) == "mpi" ? v1::BACKEND_MPI : v1::BACKEND_NCCL);
  const std::string scope = lower_case(fields.text("scope"));
  if (scope == "node" || scope == "network")
    row.set_scope(scope == "node" ? v1::SCOPE_NODE : v1::SCOPE_NETWORK);
  row.set_user_defined(lower_case(fields.text("user_defined_op")) == "true");
  row.set_count(count("count"));
  row.set_ranks(std::min<std::uint64_t>(
      count(fields.text("ranks").empty() ? "num_processes" : "ranks"), INT_MAX));
  if (fields.number("root")) row.set_root(count("root"));
  if (fields.number("rail")) row.set_rail(count("rail") % 1024);
  row.set_time_seconds(needed("time_seconds"));
  row.set_algorithm_bandwidth(needed("algorithm_bandwidth_bytes_per_second"));
  row.set_bus_bandwidth(needed("bus_bandwidth_bytes_per_second"));
  row.set_samples(count("samples"));
  if (fields.number("wrong")) row.set_wrong(count("wrong"));
  if (fields.number("first_wrong_rank")) {
    row.mutable_first_wrong()->set_rank(count("first_wrong_rank"));
    row.mutable_first_wrong()->set_index(count("first_wrong_index"));
  }
  absl::Time time;
  if (absl::ParseTime(absl::RFC3339_full, std::string(fields.text("timestamp")), &time, nullptr)) {
    row.set_timestamp(
        static_cast<double>(std::clamp<std::int64_t>(absl::ToUnixSeconds(time), 0, 1LL << 36)));
  }
  read_statistics(fields, row);
  return row;
}

void OwnRecords::take(const Fields& fields, std::vector<std::string> nodes) {
  ++records_;
  v1::Measurement row;
  try {
    row = measurement_of(fields);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("measurement {}: {}", records_, error.what()));
  }
  const int rail = row.has_rail() ? static_cast<int>(row.rail()) : -1;
  const auto ranks = static_cast<int>(row.ranks());
  const auto [position, is_new] =
      positions_.try_emplace({std::move(nodes), rail, ranks}, blocks_.size());
  if (is_new) {
    Block& block = blocks_.emplace_back(std::get<0>(position->first), ranks);
    if (row.has_rail()) block.rail = rail;
    if (!collective_named(fields.text("test_name")))
      block.foreign_name = fields.text("test_name").substr(0, 64);
    block.settings["backend"] = row.backend() == v1::BACKEND_MPI ? "mpi" : "nccl";
    held_rows_ += block.nodes.size() / 4;
  }
  blocks_[position->second].rows.push_back(std::move(row));
  if (++held_rows_ >= 4 * kMaxBlockRows) finish();
}

bool OwnRecords::take_csv(std::string_view line) {
  if (const auto delimiter = delimiter_of_header(line)) {
    delimiter_ = *delimiter;
    columns_ = cells_of(lower_case(line), delimiter_);
    return true;
  }
  if (columns_.empty()) return false;
  const std::vector<std::string> cells = cells_of(line, delimiter_);
  // An empty row, or a note below the table.
  if (std::ranges::count_if(cells, std::not_fn(&std::string::empty)) < 2 || line.starts_with('#'))
    return true;
  if (std::ranges::count(line, '"') % 2 != 0) {
    throw std::invalid_argument(
        fmt::format("measurement {}: a quoted cell does not end on its line", records_ + 1));
  }
  Fields fields;
  for (size_t index = 0; index < std::min(cells.size(), columns_.size()); ++index) {
    fields.set(columns_[index], cells[index]);
  }
  std::string names(fields.text("nodes"));
  if (names.starts_with('\'')) names.erase(0, 1);  // which kept a spreadsheet from running it
  take(fields, absl::StrSplit(names, ' ', absl::SkipEmpty()));
  return true;
}

void OwnRecords::finish() {
  positions_.clear();
  held_rows_ = 0;
  for (Block& block : std::exchange(blocks_, {})) {
    judge_rows(block);
    sink_(std::move(block));
  }
}

}  // namespace weft::bench
