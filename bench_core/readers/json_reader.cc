#include "bench_core/readers/json_reader.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "bench_core/readers/foreign.h"

namespace weft::bench {
namespace {

constexpr size_t kDeepest = 32;
constexpr size_t kMostProcesses = 1 << 18;
constexpr size_t kLongestValue = 400;

// The names that the text output has for these.
constexpr std::pair<std::string_view, std::string_view> kParameters[] = {
    {"nthreads", "nThread"},
    {"ngpus", "nGpus"},
    {"minimum_bytes", "minBytes"},
    {"maximum_bytes", "maxBytes"},
    {"warmup_iters", "warmup iters"},
    {"iterations", "iters"},
    {"aggregated_iterations", "agg iters"},
    {"validation", "validation"},
    {"graph", "graph"}};

// Keeps only what it knows by name, so nccl-tests' copy of the environment is never held.
class JsonEvents final : public nlohmann::json_sax<nlohmann::json> {
 public:
  JsonEvents(OwnRecords& own, const BlockSink& sink) : own_(own), sink_(sink) {}

  bool null() override { return true; }
  bool boolean(bool value) override { return scalar(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return scalar(fmt::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return scalar(fmt::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& text) override {
    return scalar(text);
  }
  bool string(string_t& value) override { return scalar(absl::StripAsciiWhitespace(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_array(size_t /*size*/) override { return true; }
  bool end_array() override { return true; }

  bool start_object(size_t /*size*/) override {
    if (keys_.size() == kDeepest) throw std::invalid_argument("its JSON is nested too deeply");
    keys_.emplace_back();
    return true;
  }

  bool key(string_t& name) override {
    keys_.back() = name;
    if (keys_.size() == 1 && name == "nccl_version") {
      record_.is_foreign = true;
    }
    return true;
  }

  bool end_object() override {
    keys_.pop_back();
    if (keys_.empty()) {
      end_record();
    } else if (keys_.size() == 1 && keys_[0] == "results") {
      end_result();
    }
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    const bool has_begun = !record_.test.value_or("").empty() || !fields_.text("test_name").empty();
    if (!record_.is_foreign && !has_begun) return false;
    record_.block.problem = "cut short: its JSON breaks off, or has a mistake";
    deliver();
    return false;
  }

 private:
  struct Record {
    Block block;
    bool is_foreign = false;
    bool has_footer = false;
    std::optional<std::string> test;
  };

  bool scalar(absl::string_view given) {
    if (keys_.empty() || keys_[0] == "env") return true;
    const std::string_view value(given.data(), std::min(given.size(), kLongestValue));
    const std::string& top = keys_[0];
    const std::string& name = keys_.back();
    Block& block = record_.block;
    if (name == "nodes" || name == "hostname") {
      if (block.nodes.size() == kMostProcesses)
        throw std::invalid_argument("it lists too many ranks");
      block.nodes.emplace_back(value);
    } else if (top == "results") {
      if (name != "times_us") result_.set(keys_.size() == 3 ? keys_[1] + "." + name : name, value);
    } else if (top == "args") {
      if (!record_.test) record_.test = test_of_program({given.data(), given.size()});
    } else if (top == "errors" || name == "okay") {
      take_verdict(top, value);
    } else if (name == "device_info") {
      block.settings["GPU"] = value;
    } else if (keys_.size() <= 2) {
      fields_.set(name, value);
    }
    return true;
  }

  void take_verdict(const std::string& top, std::string_view value) {
    record_.has_footer = true;
    std::string& problem = record_.block.problem;
    if (!problem.empty()) return;
    if (top == "errors" && !value.empty()) problem = fmt::format("failed: {}", value);
    if (value != "false") return;
    problem = top == "out_of_bounds" ? "failed: it found wrong values"
                                     : "failed: its bandwidth is below NCCL_TESTS_MIN_BW";
  }

  void end_result() {
    if (!record_.is_foreign) return;
    const auto datatype = datatype_named(result_.text("type"));
    if (!datatype) {
      throw std::invalid_argument(fmt::format("'{}' is no known type", result_.text("type")));
    }
    for (const std::string half : {"out_of_place", "in_place"}) {
      const auto figure = [&](const char* name) { return result_.number(half + name); };
      const auto time = figure(".time") ? figure(".time") : figure(".cpu_time");
      if (!time) continue;
      v1::Measurement& row = record_.block.rows.emplace_back();
      row.set_size_bytes(as_count(result_.number("size").value_or(0)));
      row.set_count(as_count(result_.number("count").value_or(0)));
      row.set_datatype(*datatype);
      if (const auto op = reduction_named(result_.text("redop"))) row.set_reduction(*op);
      if (const double root = result_.number("root").value_or(-1); root >= 0)
        row.set_root(as_count(root));
      row.set_in_place(half == "in_place");
      row.set_time_seconds(*time * 1e-6);
      row.set_algorithm_bandwidth(std::round(figure(".alg_bw").value_or(0) * 1e9));
      row.set_bus_bandwidth(std::round(figure(".bus_bw").value_or(0) * 1e9));
      if (const auto wrong = figure(".nwrong")) row.set_wrong(as_count(*wrong));
      row.set_spread_ratio(figure("_per_iter.cv_pct").value_or(0) / 100);
    }
    result_.clear();
    if (record_.block.rows.size() >= kMaxBlockRows) deliver();
  }

  void end_record() {
    if (record_.is_foreign) {
      if (!record_.has_footer && record_.block.problem.empty()) {
        record_.block.problem = "cut short: it ended before its verdict";
      }
      if (!delivered_part_ || !record_.block.rows.empty() || !record_.block.problem.empty())
        deliver();
    } else if (!fields_.text("bus_bandwidth_bytes_per_second").empty()) {
      own_.take(fields_, std::move(record_.block.nodes));
    }
    record_ = {};
    delivered_part_ = false;
    fields_.clear();
  }

  void deliver() {
    std::vector<v1::Measurement> rows = std::exchange(record_.block.rows, {});
    Block block = record_.block;
    block.rows = std::move(rows);
    for (const auto& [key, name] : kParameters) {
      if (!fields_.text(key).empty()) block.settings[std::string(name)] = fields_.text(key);
    }
    if (const auto code = fields_.text("nccl_version"); !code.empty()) {
      block.settings["NCCL"] = dotted_version(code);
    }
    // Only each process's first GPU is listed.
    const double ranks = static_cast<double>(block.nodes.size()) *
                         fields_.number("ngpus").value_or(1) *
                         fields_.number("nthreads").value_or(1);
    block.ranks = static_cast<int>(std::fmin(std::fmax(ranks, 0), INT_MAX));
    complete_rows(block, record_.test.value_or("").substr(0, kLongestValue), false);
    judge_rows(block);
    delivered_part_ = true;
    sink_(std::move(block));
  }

  OwnRecords& own_;
  const BlockSink& sink_;
  std::vector<std::string> keys_;  // of the objects that are open
  Record record_;
  bool delivered_part_ = false;
  Fields fields_;
  Fields result_;
};

}  // namespace

void read_json(std::istream& in, OwnRecords& own, const BlockSink& sink) {
  JsonEvents events(own, sink);
  nlohmann::json::sax_parse(in, &events, nlohmann::json::input_format_t::json, false);
}

}  // namespace weft::bench
