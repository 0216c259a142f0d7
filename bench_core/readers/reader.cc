#include "bench_core/readers/reader.h"

#include <absl/strings/ascii.h>

#include <istream>
#include <sstream>

#include "bench_core/readers/json_reader.h"
#include "bench_core/readers/nccl_text.h"

namespace weft::bench {
namespace {

constexpr size_t kLongestIndent = 64;

// mpirun's tags begin with a bracket too.
bool is_json(std::string_view text) {
  std::string start;
  for (size_t i = 0; i < std::min(text.size(), kLongestIndent) && start.size() < 3; ++i) {
    if (absl::ascii_isspace(text[i])) continue;
    if (start.empty() && text[i] != '{' && text[i] != '[') return false;
    start += text[i];
  }
  return start.starts_with("{\"") || start.starts_with("[{\"");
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
  NcclText text(counting);
  for (std::string_view line;;) {
    if (is_json(input.peek_text())) {
      read_json(stream, own, counting);
    } else if (!input.next_line(line)) {
      break;
    } else if (const size_t brace = line.find('{');
               brace != std::string_view::npos &&
               line.substr(brace).starts_with("{\"test_name\"")) {
      // One of Weft's measurements, behind a launcher's prefix.
      std::istringstream record(std::string(line.substr(brace)));
      read_json(record, own, counting);
    } else if (!own.take_csv(line)) {
      text.take(line, input.line_number());
    }
  }
  text.finish();
  own.finish();
  if (found) return;
  throw std::invalid_argument(
      "it holds no results: neither nccl-tests' text or JSON, nor Weft's table, JSON lines or CSV");
}

}  // namespace weft::bench
