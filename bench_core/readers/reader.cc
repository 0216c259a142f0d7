#include "bench_core/readers/reader.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <istream>
#include <sstream>

#include "bench_core/readers/json_reader.h"
#include "bench_core/readers/nccl_text.h"

namespace weft::bench {
namespace {

// mpirun's tags begin with a bracket too, and its errors sometimes with a brace.
bool is_json(std::string_view head) {
  std::string start;
  for (size_t i = 0; i < head.size() && start.size() < 3; ++i) {
    if (!absl::ascii_isspace(head[i])) start += head[i];
  }
  return start.starts_with("{\"") || start.starts_with("[{\"");
}

void read_lines(TextInput& input, OwnRecords& own, const BlockSink& sink) {
  NcclText text(sink);
  for (std::string_view line; input.next_line(line);) {
    if (own.take_csv(line)) continue;
    if (const size_t start = line.find("{\"test_name\""); start != std::string_view::npos) {
      std::istringstream record(std::string(line.substr(start)));
      read_json(record, own, sink);
    } else {
      text.take(line, input.line_number());
    }
  }
  text.finish();
}

}  // namespace

void read_results(std::istream& in, const BlockSink& sink) {
  bool found = false;
  const BlockSink counting = [&](Block block) {
    found = true;
    sink(std::move(block));
  };
  TextInput input(in);
  OwnRecords own(counting);
  std::istream stream(&input);
  stream.exceptions(std::ios::badbit);
  // Whatever follows the JSON, such as a launcher's last words, is read as lines.
  while (is_json(input.peek_text()) && read_json(stream, own, counting)) {
  }
  read_lines(input, own, counting);
  own.finish();
  if (found) return;
  throw std::invalid_argument(
      "it holds no results: neither nccl-tests' text or JSON, nor Weft's table, JSON lines or CSV");
}

}  // namespace weft::bench
