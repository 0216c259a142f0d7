#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "weft/v1/sweep.pb.h"

namespace weft::bench {

using Words = std::span<const std::string_view>;

// The columns of a table. The defaults are those of a table that has no header.
struct Columns {
  size_t width = 4;  // of each half
  size_t halves = 2;
  bool has_redop = false;
  bool counts_wrong = true;  // the last of the four is #wrong, not the largest error
  double time_unit = 1e-6;

  // Nothing, unless these are the names of a table's columns.
  static std::optional<Columns> from_header(Words words);
};

// One row of nccl-tests' table, which other output may have torn over several lines.
class NcclRow {
 public:
  // Nothing, unless a row starts among the words. `label` is the prefix that srun may repeat.
  static std::optional<NcclRow> start(Words words, std::string_view label);
  // Whether the words were the rest of a row.
  bool resume(Words words, std::string_view label, const Columns& columns);
  bool is_whole(const Columns& columns) const;
  bool lacks_redop() const { return !has_redop_; }
  // Adds the halves that it has in full.
  void add_to(std::vector<v1::Measurement>& rows, const Columns& columns) const;

 private:
  static constexpr size_t kMostValues = 40;

  void take_values(Words words, std::string_view label);

  std::uint64_t size_ = 0;
  std::uint64_t count_ = 0;
  v1::Datatype datatype_{};
  std::optional<v1::Reduction> reduction_;
  bool has_redop_ = false;
  double timestamp_ = 0;
  std::array<double, kMostValues> values_{};  // NaN for N/A
  size_t filled_ = 0;
};

}  // namespace weft::bench
