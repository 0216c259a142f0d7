#pragma once

#include <set>

#include "bench_core/readers/nccl_row.h"
#include "bench_core/readers/reader.h"
#include "bench_core/readers/text_input.h"

namespace weft::bench {

// Finds the runs in nccl-tests' text output, among whatever else a job has logged.
class NcclText {
 public:
  explicit NcclText(const BlockSink& sink) : sink_(sink) {}

  void take(std::string_view line, size_t line_number);
  void finish();

 private:
  // The parts of a run, in the order in which it prints them. Any of them may be missing.
  enum class Part : uint8_t {
    kNone,
    kVersion,
    kName,
    kParameters,
    kRanks,
    kHeader,
    kRows,
    kFooter
  };

  struct Run {
    Block block;
    Part part = Part::kNone;
    std::string test;
    bool has_banner = false;
    bool blank_redop = false;
    int copies = 1;  // that a launcher started at once
    int footers = 0;
    std::set<std::string, std::less<>> hosts;
    std::string last_process;
    std::map<std::string, int> ranks_by_group;
  };

  std::string_view strip_decoration(std::string_view line);
  std::string_view strip_log_message(std::string_view line);
  std::string_view unglue(std::string_view word) const;
  void split(std::string_view line);

  void take_remark(Words words, std::string_view line);
  // Whether the words begin with something that nccl-tests says.
  bool take_phrase(Words words, std::string_view from_word_before);
  void take_version(Words words, std::string_view text);
  void take_parameters(Words words, std::string_view text);
  void take_rank(Words words, std::string_view text);
  void take_footer(Words words);
  void take_failure(std::string_view line);

  void enter(Part part);
  void fail(std::string problem);
  void end_row();
  void deliver(Block block);
  void end_run();

  const BlockSink& sink_;
  Run run_;
  Columns columns_;
  std::optional<NcclRow> row_;
  size_t line_number_ = 0;
  size_t row_line_ = 0;
  std::string command_test_;  // from a command line above the run
  std::string cleaned_;
  std::vector<std::string_view> words_;
};

}  // namespace weft::bench
