#include "bench_core/formats/writer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/compile.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <ostream>

#include "bench_core/formats/table.h"
#include "bench_core/sweep/catalog.h"
#include "common/text.h"

namespace weft::bench {
namespace {

using Names = google::protobuf::RepeatedPtrField<std::string>;

// "SCOPE_NODE" -> "node"
std::string last_word(const std::string& enum_name) {
  return absl::AsciiStrToLower(enum_name.substr(enum_name.rfind('_') + 1));
}

template <typename Value>
std::optional<Value> when(bool present, Value value) {
  return present ? std::optional(std::move(value)) : std::nullopt;
}

// The one list of keys, for JSON and CSV alike.
template <typename Record>
void list_fields(const v1::Measurement& m, std::string_view name, Record& record) {
  record.add("test_name", name);
  record.add("test_category", "network");
  record.add("num_processes", m.nodes_size());
  record.add("process_rank", 0);
  record.add("timestamp", when(m.timestamp() > 0, record.time_text(m.timestamp())));

  record.begin("test_config");
  record.add("size_bytes", m.size_bytes());
  record.add("datatype", info(m.datatype()).name);
  record.add("op", m.has_reduction() ? info(m.reduction()).name : "none");
  record.add("placement", m.in_place() ? "in" : "out");
  record.add("backend", last_word(v1::Backend_Name(m.backend())));
  record.add("nodes", m.nodes());
  record.add("count", m.count());
  record.add("root", when(m.has_root(), m.root()));
  record.add("ranks", m.ranks());
  record.add("scope", last_word(v1::Scope_Name(m.scope())));
  record.add("rail", when(m.has_rail(), m.rail()));
  record.add("user_defined_op", m.user_defined());
  record.end();

  record.begin("metrics");
  record.add("time_seconds", m.time_seconds());
  record.add("algorithm_bandwidth_bytes_per_second", m.algorithm_bandwidth());
  record.add("bus_bandwidth_bytes_per_second", m.bus_bandwidth());
  record.add("samples", m.samples());
  record.add("wrong", when(m.has_wrong(), m.wrong()));
  record.add("first_wrong_rank", when(m.has_first_wrong(), m.first_wrong().rank()));
  record.add("first_wrong_index", when(m.has_first_wrong(), m.first_wrong().index()));
  const bool sampled = m.stop_reason() != v1::STOP_REASON_UNSPECIFIED;
  record.add("min_time_seconds", when(sampled, m.min_seconds()));
  record.add("p99_time_seconds", when(sampled, m.p99_seconds()));
  record.add("max_time_seconds", when(sampled, m.max_seconds()));
  record.add("spread_ratio", when(sampled, m.spread_ratio()));
  record.add("imbalance_ratio", when(sampled, m.imbalance_ratio()));
  record.add("starved_ratio", when(sampled, m.starved_ratio()));
  record.add("operations", when(sampled, m.operations()));
  record.add("stop_reason", when(sampled, last_word(v1::StopReason_Name(m.stop_reason()))));
  record.end();
}

bool is_plain_word(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

struct JsonSyntax {
  static constexpr bool kKeyed = true;
  static constexpr std::string_view kNull = "null";

  static std::string dump(const nlohmann::json& value) {
    return value.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  }
  static std::string quote(std::string_view text) { return dump(text); }
  static std::string quote(const Names& names) {
    return dump(std::vector<std::string>(names.begin(), names.end()));
  }
};

struct CsvSyntax {
  static constexpr bool kKeyed = false;
  static constexpr std::string_view kNull{};

  static std::string quote(std::string_view text) {
    std::string cell = printable(text);
    // A spreadsheet would run it as a formula.
    if (cell.find_first_of("=+-@ ") == 0) cell.insert(0, "'");
    return '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
  }
  static std::string quote(const Names& names) { return quote(absl::StrJoin(names, " ")); }
};

// A line per measurement. A converted log has millions, so no document is built on the way, and
// what rows share is worked out once.
template <typename Syntax>
class RecordWriter final : public Writer {
 public:
  explicit RecordWriter(std::ostream& out) : out_(out) {}

  void measurement(const v1::Measurement& m) override {
    line_ = Syntax::kKeyed ? "{" : "";
    list_fields(m, name_of(m.collective()), *this);
    line_.pop_back();
    line_ += Syntax::kKeyed ? "}\n" : "\n";
    if (!std::exchange(started_, true) && !Syntax::kKeyed)
      out_ << absl::StrJoin(keys_, ",") << '\n';
    out_ << line_ << std::flush;
  }

  template <typename Value>
  void add(std::string_view key, const Value& value) {
    if (!started_) keys_.emplace_back(key);
    if (Syntax::kKeyed) ((line_ += '"') += key) += "\":";
    put(value);
    line_ += ',';
  }

  void begin(std::string_view key) {
    if (Syntax::kKeyed) ((line_ += '"') += key) += "\":{";
  }

  void end() {
    if (Syntax::kKeyed) line_.insert(line_.size() - 1, "}");
  }

  struct Time {
    std::string_view text;
  };
  Time time_text(double time) {
    if (std::exchange(second_, std::floor(time)) != std::floor(time)) time_ = format_time(time);
    return {time_};
  }

 private:
  void put_word(std::string_view word) {
    const std::string_view mark = Syntax::kKeyed ? "\"" : "";
    line_.append(mark).append(word).append(mark);
  }

  void put(Time time) { put_word(time.text); }

  void put(std::string_view text) {
    if (is_plain_word(text)) return put_word(text);
    line_ += Syntax::quote(text);
  }

  void put(const Names& names) {
    if (nodes_text_.empty() || !std::ranges::equal(names, nodes_)) {
      nodes_.assign(names.begin(), names.end());
      nodes_text_ = Syntax::quote(names);
    }
    line_ += nodes_text_;
  }

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  void put(Number number) {
    if (std::isfinite(static_cast<double>(number))) {
      std::array<char, 32> text{};
      line_.append(text.data(), fmt::format_to(text.data(), FMT_COMPILE("{}"), number));
    } else {
      line_ += Syntax::kNull;
    }
  }

  template <typename Value>
  void put(const std::optional<Value>& value) {
    if (value) return put(*value);
    line_ += Syntax::kNull;
  }

  std::ostream& out_;
  std::string line_;
  bool started_ = false;
  std::vector<std::string> keys_;
  std::vector<std::string> nodes_;
  std::string nodes_text_;
  double second_ = 0;
  std::string time_;
};

}  // namespace

std::string_view Writer::name_of(v1::Collective collective) const {
  return foreign_name_.empty() ? info(collective).name : foreign_name_;
}

std::unique_ptr<Writer> make_writer(Format format, std::ostream& out, const TableOptions& options) {
  if (format == Format::kJson) return std::make_unique<RecordWriter<JsonSyntax>>(out);
  if (format == Format::kCsv) return std::make_unique<RecordWriter<CsvSyntax>>(out);
  return make_table_writer(out, options);
}

std::string describe_wrong(const v1::Measurement& m) {
  return fmt::format(
      "wrong data on rank {} at index {} ({} wrong in all): {} of {} bytes of {}, {}",
      m.first_wrong().rank(), m.first_wrong().index(), m.wrong(), info(m.collective()).name,
      m.size_bytes(), info(m.datatype()).name, m.in_place() ? "in place" : "out of place");
}

}  // namespace weft::bench
