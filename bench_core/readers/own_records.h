#pragma once

#include "bench_core/readers/reader.h"

namespace weft::bench {

// The values of a record by their innermost keys, which is also how CSV names them. Null and empty
// values are left out.
class Fields {
 public:
  void set(std::string_view key, std::string_view value);
  std::string_view text(std::string_view key) const;
  // Throws std::invalid_argument for a value that is no number.
  std::optional<double> number(std::string_view key) const;
  void clear() { used_ = 0; }

 private:
  std::vector<std::pair<std::string, std::string>> entries_;
  size_t used_ = 0;  // the others keep their memory for the next record
};

// Sorts Weft's own JSON lines and CSV, in which groups are interleaved, into blocks.
class OwnRecords {
 public:
  explicit OwnRecords(const BlockSink& sink) : sink_(sink) {}

  void take(const Fields& fields, std::vector<std::string> nodes);
  // Whether the line was the header of a CSV table, or came after one.
  bool take_csv(std::string_view line);
  void finish();

 private:
  v1::Measurement measurement_of(const Fields& fields) const;

  const BlockSink& sink_;
  std::map<std::tuple<std::vector<std::string>, int, int>, size_t> positions_;
  std::vector<Block> blocks_;
  size_t held_rows_ = 0;
  size_t records_ = 0;
  std::vector<std::string> columns_;
  char delimiter_ = ',';
};

}  // namespace weft::bench
