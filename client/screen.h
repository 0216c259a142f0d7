#pragma once

#include <fmt/core.h>

#include <cstdio>
#include <string>
#include <vector>

#include "common/options.h"

namespace weft::client {

enum class Tone : std::uint8_t { kPlain, kGood, kWarning, kBad, kFaint };

Tone tone_of(ExitCode code);

struct Span {
  std::string text;
  Tone tone = Tone::kPlain;
};

// Lines for people. Every one passes here, because names and details come from nodes and files.
// Colour goes only to a terminal, and not under NO_COLOR.
class Screen {
 public:
  explicit Screen(std::FILE* stream = stdout, std::string prefix = "");

  void spans(const std::vector<Span>& parts);
  template <typename... Values>
  void line(fmt::format_string<Values...> format, Values&&... values) {
    spans({{fmt::format(format, std::forward<Values>(values)...)}});
  }
  // "FAILED: ...", with the word in the colour of the code.
  void verdict(ExitCode code, const std::string& word, const std::string& rest);
  // The first few as an indented list, and how many more there are.
  void list(const std::string& title, const std::vector<std::string>& items, size_t most);

  // On a terminal: clears it, and from here on drops the lines that would scroll it.
  void start_page();

 private:
  std::FILE* stream_;
  std::string prefix_;
  bool coloured_;
  size_t page_width_ = 0;
  long rows_left_ = 0;
};

// Whether the stream is a terminal that can move its cursor.
bool is_terminal(std::FILE* stream);
size_t terminal_width(std::FILE* stream);

// A line on standard error.
void tell(const std::string& text);

// "1 node", "2 nodes".
std::string counted(size_t count, const char* noun);
// "64 KiB"
std::string format_size(std::uint64_t bytes);
// A host list, cut to about `most` characters with the number of its nodes.
std::string brief_hostlist(std::vector<std::string> names, size_t most = 60);
std::string brief_hostlist(const std::string& hostlist, size_t most = 60);

}  // namespace weft::client
