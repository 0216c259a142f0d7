#include "bench_core/readers/nccl_text.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "bench_core/readers/foreign.h"

namespace weft::bench {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kMostRanks = 1 << 18;
constexpr size_t kUsualRows = 72;
constexpr size_t kMostSettings = 1000;
constexpr size_t kLongestRemark = 400;

// Bars, quotes and semicolons come from tickets and spreadsheets.
constexpr auto kIsGap = [] {
  std::array<bool, 256> table{};
  for (const unsigned char byte : std::string_view(" \t|\";\xc2\xa0")) table[byte] = true;
  return table;
}();

std::string_view word_after(Words words, std::string_view word) {
  const auto found = std::ranges::find(words, word);
  return words.end() - found > 1 ? found[1] : "";
}

bool begins(Words words, std::initializer_list<std::string_view> phrase) {
  return words.size() >= phrase.size() && std::equal(phrase.begin(), phrase.end(), words.begin());
}

std::string_view first_word(std::string_view text) { return text.substr(0, text.find(' ')); }

}  // namespace

void NcclText::take(std::string_view line, size_t line_number) {
  line_number_ = line_number;
  line = strip_log_message(strip_decoration(line));
  split(line);
  if (words_.empty()) return;
  const std::string_view label = words_.front().ends_with(':') ? words_.front() : "";
  if (auto row = NcclRow::start(words_, label)) {
    end_row();
    enter(Part::kRows);
    row_ = row;
    row_line_ = line_number;
  } else if (!row_ || !row_->resume(words_, label, columns_)) {
    return take_remark(words_, line);
  }
  if (row_->is_whole(columns_)) end_row();
}

// Colours, and the tags of mpirun, which can recur anywhere in a line.
std::string_view NcclText::strip_decoration(std::string_view line) {
  if (line.find('\x1b') == kNowhere && line.find("<std") == kNowhere) return line;
  cleaned_.clear();
  while (!line.empty()) {
    const size_t escape = line.find('\x1b');
    std::string_view plain = line.substr(0, escape);
    for (size_t tag = 0; (tag = plain.find("<std")) != kNowhere;) {
      cleaned_ += plain.substr(0, std::min(tag, plain.substr(0, tag).rfind('[')));
      plain.remove_prefix(std::min(plain.size(), tag + std::strlen("<stdout>:")));
    }
    cleaned_ += plain;
    if (escape == kNowhere) break;
    const auto end = std::find_if(line.begin() + escape, line.end(), absl::ascii_isalpha);
    line = {std::min(end + 1, line.end()), line.end()};
  }
  return cleaned_;
}

// NCCL's own lines take no care to start on a new one: "...  sum  -1host:7:7 [0] NCCL INFO ...".
std::string_view NcclText::strip_log_message(std::string_view line) {
  const size_t mark = line.find("NCCL ");
  if (mark == kNowhere) return line;
  const std::string_view message = line.substr(mark + std::strlen("NCCL "));
  auto& settings = run_.block.settings;
  const auto note_version = [&](std::string_view text) {
    if (!text.starts_with("version ")) return false;
    const std::string_view version =
        first_word(text.substr(std::strlen("version "), kLongestRemark));
    settings["NCCL"] = version.substr(0, version.find('+'));
    return true;
  };
  if (note_version(message)) return line.substr(0, mark);
  if (!message.starts_with("INFO ") && !message.starts_with("WARN ") &&
      !message.starts_with("TRACE ")) {
    return line;
  }
  const std::string_view said = message.substr(message.find(' ') + 1, kLongestRemark);
  if (said.starts_with("NCCL ")) note_version(said.substr(std::strlen("NCCL ")));
  constexpr std::string_view kSet = " set by environment to ";
  if (const size_t set = said.starts_with("NCCL_") ? said.find(kSet) : kNowhere;
      set != kNowhere && settings.size() < kMostSettings) {
    std::string_view value = first_word(said.substr(set + kSet.size()));
    if (value.ends_with('.')) value.remove_suffix(1);
    settings[std::string(said.substr(0, set))] = value;
  }
  // A row's fields are two spaces apart, and a message's origin has no such gap.
  const std::string_view before = line.substr(0, mark);
  const size_t gap = before.rfind("  ");
  if (gap == kNowhere) return "";
  return before.substr(0, gap + 2 + unglue(first_word(before.substr(gap + 2))).size());
}

// The field at the start of "-1host:7:7".
std::string_view NcclText::unglue(std::string_view word) const {
  word = word.substr(0, word.find(':'));
  constexpr size_t kLongestField = 12;
  for (size_t length = 0; length < std::min(word.size(), kLongestField); ++length) {
    if (run_.hosts.contains(word.substr(length))) return word.substr(0, length);
  }
  if (word.starts_with("-1")) return word.substr(0, 2);
  for (size_t length = std::min(word.size(), kLongestField); length > 0; --length) {
    const std::string_view field = word.substr(0, length);
    if (field == "N/A" || number_in(field) || reduction_named(field) || datatype_named(field)) {
      return field;
    }
  }
  return "";
}

void NcclText::split(std::string_view line) {
  words_.clear();
  const auto is_gap = [](char byte) { return kIsGap[static_cast<unsigned char>(byte)]; };
  for (auto at = line.begin(); (at = std::find_if_not(at, line.end(), is_gap)) != line.end();) {
    const auto end = std::find_if(at, line.end(), is_gap);
    words_.emplace_back(at, end);
    at = end;
  }
}

bool NcclText::take_phrase(Words words, std::string_view from_word_before) {
  const std::string_view text =
      std::string_view(words.front().begin(), words.back().end()).substr(0, kLongestRemark);
  if (begins(words, {"Rank"}) && !word_after(words, "on").empty()) {
    take_rank(words, text);
  } else if (begins(words, {"nThread"})) {
    take_parameters(words, text);
  } else if (begins(words, {"nccl-tests", "version"}) ||
             (words.size() > 3 && words[0].starts_with("weft") && words[2] == "on")) {
    take_version(words, text);
  } else if (begins(words, {"Collective", "test", "starting:"})) {
    enter(Part::kName);
    run_.test = test_of_program(words.back().substr(0, kLongestRemark));
  } else if (begins(words, {"Out", "of", "bounds"}) || begins(words, {"Avg", "bus", "bandwidth"})) {
    take_footer(words);
  } else if (words.size() > 2 && words[0] == "Test" &&
             (words[1] == "failure" || words[1] == "timeout" || words[2] == "failure")) {
    take_failure(from_word_before);
  } else if (begins(words, {"Weft:"})) {
    enter(Part::kFooter);
    fail(std::string(text.substr(std::min(text.size(), std::strlen("Weft: ")))));
  } else if (words.size() == 2 && words[0] == "Rail" && number_in(words[1])) {
    run_.block.rail = as_count(*number_in(words[1])) % 1024;
  } else {
    // The line that concludes a test must not be taken for the next one's command.
    return begins(words, {"Collective", "test"});
  }
  return true;
}

void NcclText::take_remark(Words words, std::string_view line) {
  // Launchers and patched programs put prefixes before a phrase, but never many words of them.
  constexpr size_t kLongestPrefix = 12;
  for (size_t at = 0; at < std::min(words.size(), kLongestPrefix); ++at) {
    if (take_phrase(words.subspan(at), {words[at > 0 ? at - 1 : 0].begin(), line.end()})) return;
  }
  if (const auto columns = Columns::from_header(words)) {
    end_row();
    enter(Part::kHeader);
    columns_ = *columns;
    return;
  }
  for (const std::string_view word : words) {
    const std::string_view test = test_of_program(word);
    if (collective_named(test) || test == "hypercube") command_test_ = test;
  }
}

void NcclText::take_version(Words words, std::string_view text) {
  // In Weft's tables, the version comes after the collective's name.
  const bool is_own = words[0] != "nccl-tests";
  if (is_own && run_.part != Part::kName) return;
  if (run_.part != Part::kName || !run_.block.header.empty()) enter(Part::kVersion);
  Block& block = run_.block;
  if (run_.copies == 1) block.header.emplace_back(text);
  if (words.size() < 3) return;
  block.settings[is_own ? "Weft" : "nccl-tests"] = words[is_own ? 1 : 2];
  if (is_own && text.find("MPI") != kNowhere) block.settings["backend"] = "mpi";
  if (is_own && words[3] == "NCCL" && words.size() > 4) block.settings["NCCL"] = words[4];
  constexpr std::string_view kLibrary = "nccl-library=";
  if (words.back().starts_with(kLibrary)) {
    block.settings["NCCL"] = dotted_version(words.back().substr(kLibrary.size()));
  }
}

// "nThread 1 nGpus 8 ... warmup iters: 5 iters: 20": names of one word or two, and their values.
void NcclText::take_parameters(Words words, std::string_view text) {
  if (run_.part == Part::kParameters) {
    ++run_.copies;
    return;
  }
  enter(Part::kParameters);
  run_.block.header.insert(run_.block.header.end(), {std::string(text), "", "Using devices"});
  std::string name;
  for (std::string_view word : words.first(std::min<size_t>(words.size(), 64))) {
    if (absl::ascii_isdigit(word.front())) {
      run_.block.settings[std::exchange(name, "")] = word.substr(0, kLongestRemark);
      continue;
    }
    if (word.ends_with(':')) word.remove_suffix(1);
    name += fmt::format("{}{:.40}", name.empty() ? "" : " ", word);
  }
}

// "Rank 0 Group 0 Pid 17 on host device 0 [0x07] NVIDIA A100"
void NcclText::take_rank(Words words, std::string_view text) {
  const auto device = std::ranges::find(words, "device");
  // Only white space ends a name.
  std::string_view host(word_after(words, "on").begin(), words.back().end());
  host = host.substr(0, std::min(host.find_first_of(" \t"), host.find("\xc2\xa0")));
  if (!number_in(words[1]) || host.size() > kLongestRemark ||
      (device == words.end() && word_after(words, "Pid").empty())) {
    return;
  }
  // Without the lines above it, only a rank list that starts over shows a new run.
  if (words[1] == "0" && run_.part == Part::kRanks && run_.copies == 1 &&
      run_.ranks_by_group.contains(std::string(word_after(words, "Group")))) {
    end_run();
  }
  enter(Part::kRanks);
  Block& block = run_.block;
  if (block.header.size() > kMostRanks) {
    throw std::invalid_argument(fmt::format("a run lists over {} ranks", kMostRanks));
  }
  block.header.emplace_back(" ").append(text);
  // NCCL_TESTS_SPLIT runs several groups at once, and the rows are those of one.
  block.ranks = std::max(
      block.ranks, ++run_.ranks_by_group[std::string(word_after(words, "Group").substr(0, 20))]);
  std::string process = std::string(host).append(" ").append(word_after(words, "Pid"));
  if (process != run_.last_process) block.nodes.emplace_back(host);
  run_.last_process = std::move(process);
  if (!run_.hosts.contains(host)) run_.hosts.emplace(host);
  if (words.end() - device > 3 && block.nodes.size() == 1) {
    block.settings["GPU"] =
        std::string_view(device[3].begin(), words.back().end()).substr(0, kLongestRemark);
  }
}

void NcclText::take_footer(Words words) {
  end_row();
  // A footer alone, as grep leaves it, is a run without rows.
  if (words[0] == "Out" && run_.footers >= run_.copies) end_run();
  run_.part = Part::kFooter;
  if (words[0] == "Out") ++run_.footers;
  if (words.back() != "FAILED") return;
  if (words[0] != "Out") return fail("failed: its bandwidth is below NCCL_TESTS_MIN_BW");
  fail("failed: it found wrong values");
  if (columns_.counts_wrong) return;
  for (v1::Measurement& row : run_.block.rows) row.clear_wrong();
}

void NcclText::take_failure(std::string_view line) {
  if (run_.part == Part::kFooter && run_.block.problem.empty()) end_run();
  fail(fmt::format("failed: {}", line.substr(0, kLongestRemark)));
}

// A part that cannot follow the one before begins a new run.
void NcclText::enter(Part part) {
  const bool repeats = part == Part::kRanks || part == Part::kRows;
  const bool goes_back = part < run_.part || (part == run_.part && !repeats);
  const bool interleaved = run_.copies > 1 && run_.footers < run_.copies &&
                           (part >= Part::kRanks || run_.part <= Part::kParameters);
  if (goes_back && !interleaved && part != Part::kFooter) end_run();
  run_.part = std::max(run_.part, part);
  run_.has_banner |= part < Part::kHeader;
  if (run_.test.empty()) run_.test = std::exchange(command_test_, "");
}

void NcclText::fail(std::string problem) {
  if (run_.block.problem.empty()) run_.block.problem = std::move(problem);
}

void NcclText::end_row() {
  if (!row_) return;
  if (!row_->is_whole(columns_)) {
    fail(fmt::format("cut short: the row on line {} breaks off, or has a field that is no number",
                     row_line_));
  }
  run_.blank_redop = columns_.has_redop && row_->lacks_redop();
  run_.block.rows.reserve(kUsualRows);
  row_->add_to(run_.block.rows, columns_);
  row_.reset();
  if (run_.block.rows.size() < kMaxBlockRows) return;
  // The last row stays, so that the rest of the run is not empty.
  std::vector<v1::Measurement> rows = std::exchange(run_.block.rows, {});
  run_.block.rows.assign(rows.end() - 2, rows.end());
  rows.resize(rows.size() - 2);
  Block part = run_.block;
  part.problem.clear();
  part.rows = std::move(rows);
  deliver(std::move(part));
}

void NcclText::deliver(Block block) {
  complete_rows(block, run_.test, run_.blank_redop);
  judge_rows(block);
  sink_(std::move(block));
}

void NcclText::end_run() {
  end_row();
  Block& block = run_.block;
  if (run_.part == Part::kNone && block.problem.empty()) return;
  if (run_.copies > 1 && std::cmp_equal(block.nodes.size(), run_.copies)) {
    block.ranks = 1;
    block.copies = run_.copies;
    fail(
        fmt::format("measured nothing: {} copies ran at once with one rank each, as happens under "
                    "mpirun to a program built without MPI=1",
                    run_.copies));
  }
  if (run_.has_banner && (run_.part != Part::kFooter || std::max(run_.footers, 1) < run_.copies)) {
    fail(block.rows.empty() ? "cut short before its first row"
                            : fmt::format("cut short after {} bytes: it has no footer",
                                          block.rows.back().size_bytes()));
  }
  deliver(std::move(block));
  run_ = {};
}

void NcclText::finish() { end_run(); }

}  // namespace weft::bench
