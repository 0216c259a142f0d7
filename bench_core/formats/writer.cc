#include "bench_core/formats/writer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "bench_core/formats/table.h"
#include "bench_core/sweep/catalog.h"
#include "common/text.h"

namespace weft::bench {
namespace {

using Record = nlohmann::ordered_json;

// "SCOPE_NODE" -> "node"
std::string last_word(const std::string& enum_name) {
  return absl::AsciiStrToLower(enum_name.substr(enum_name.rfind('_') + 1));
}

Record when(bool present, Record value) { return present ? std::move(value) : Record(); }

// The one list of keys, for JSON and CSV alike.
Record to_record(const v1::Measurement& m) {
  Record record;
  record["test_name"] = info(m.collective()).name;
  record["test_category"] = "network";
  record["num_processes"] = m.nodes_size();
  record["process_rank"] = 0;
  record["timestamp"] = format_time(m.timestamp());

  Record& config = record["test_config"];
  config["size_bytes"] = m.size_bytes();
  config["datatype"] = info(m.datatype()).name;
  config["op"] = m.has_reduction() ? info(m.reduction()).name : "none";
  config["placement"] = m.in_place() ? "in" : "out";
  config["backend"] = last_word(v1::Backend_Name(m.backend()));
  config["nodes"] = std::vector<std::string>(m.nodes().begin(), m.nodes().end());
  config["count"] = m.count();
  config["root"] = when(m.has_root(), m.root());
  config["ranks"] = m.ranks();
  config["scope"] = last_word(v1::Scope_Name(m.scope()));
  config["rail"] = when(m.has_rail(), m.rail());
  config["user_defined_op"] = m.user_defined();

  Record& metrics = record["metrics"];
  metrics["time_seconds"] = m.time_seconds();
  metrics["algorithm_bandwidth_bytes_per_second"] = m.algorithm_bandwidth();
  metrics["bus_bandwidth_bytes_per_second"] = m.bus_bandwidth();
  metrics["samples"] = m.samples();
  metrics["wrong"] = when(m.has_wrong(), m.wrong());
  metrics["first_wrong_rank"] = when(m.has_first_wrong(), m.first_wrong().rank());
  metrics["first_wrong_index"] = when(m.has_first_wrong(), m.first_wrong().index());
  const bool sampled = m.stop_reason() != v1::STOP_REASON_UNSPECIFIED;
  metrics["min_time_seconds"] = when(sampled, m.min_seconds());
  metrics["p99_time_seconds"] = when(sampled, m.p99_seconds());
  metrics["max_time_seconds"] = when(sampled, m.max_seconds());
  metrics["spread_ratio"] = when(sampled, m.spread_ratio());
  metrics["imbalance_ratio"] = when(sampled, m.imbalance_ratio());
  metrics["starved_ratio"] = when(sampled, m.starved_ratio());
  metrics["operations"] = when(sampled, m.operations());
  metrics["stop_reason"] = when(sampled, last_word(v1::StopReason_Name(m.stop_reason())));
  return record;
}

class JsonWriter final : public Writer {
 public:
  explicit JsonWriter(std::ostream& out) : out_(out) {}

  void measurement(const v1::Measurement& m) override {
    out_ << to_record(m).dump(-1, ' ', true, Record::error_handler_t::replace) << '\n'
         << std::flush;
  }

 private:
  std::ostream& out_;
};

std::string csv_cell(const Record& value) {
  if (value.is_null()) return "";
  if (value.is_string()) return value.get<std::string>();  // one of Weft's own words
  if (!value.is_array()) return value.dump();
  std::string names =
      printable(fmt::to_string(fmt::join(value.get<std::vector<std::string>>(), " ")));
  // A spreadsheet would run it as a formula.
  if (names.find_first_of("=+-@ ") == 0) names.insert(0, "'");
  return '"' + absl::StrReplaceAll(names, {{"\"", "\"\""}}) + '"';
}

class CsvWriter final : public Writer {
 public:
  explicit CsvWriter(std::ostream& out) : out_(out) {}

  void measurement(const v1::Measurement& m) override {
    std::vector<std::string> keys;
    std::vector<std::string> cells;
    flatten(to_record(m), keys, cells);
    if (!std::exchange(started_, true)) out_ << fmt::format("{}\n", fmt::join(keys, ","));
    out_ << fmt::format("{}\n", fmt::join(cells, ",")) << std::flush;
  }

 private:
  static void flatten(const Record& record, std::vector<std::string>& keys,
                      std::vector<std::string>& cells) {
    for (const auto& item : record.items()) {
      if (item.value().is_object()) {
        flatten(item.value(), keys, cells);
      } else {
        keys.push_back(item.key());
        cells.push_back(csv_cell(item.value()));
      }
    }
  }

  std::ostream& out_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Writer> make_writer(Format format, std::ostream& out, const TableOptions& options) {
  if (format == Format::kJson) return std::make_unique<JsonWriter>(out);
  if (format == Format::kCsv) return std::make_unique<CsvWriter>(out);
  return make_table_writer(out, options);
}

std::string describe_wrong(const v1::Measurement& m) {
  return fmt::format(
      "wrong data on rank {} at index {} ({} wrong in all): {} of {} bytes of {}, {}",
      m.first_wrong().rank(), m.first_wrong().index(), m.wrong(), info(m.collective()).name,
      m.size_bytes(), info(m.datatype()).name, m.in_place() ? "in place" : "out of place");
}

}  // namespace weft::bench
