#include "client/screen.h"

#include <absl/strings/ascii.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/text.h"
#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

winsize size_of(std::FILE* stream) {
  winsize size{};
  const bool known = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return known ? size : winsize{.ws_row = 24, .ws_col = 80};
}

}  // namespace

Tone tone_of(ExitCode code) {
  if (code == kExitHealthy) return Tone::kGood;
  return code == kExitFaulty ? Tone::kBad : Tone::kWarning;
}

bool is_terminal(std::FILE* stream) {
  return isatty(fileno(stream)) != 0 && variable("TERM") != "dumb";
}

size_t terminal_width(std::FILE* stream) { return size_of(stream).ws_col; }

Screen::Screen(std::FILE* stream, std::string prefix)
    : stream_(stream),
      prefix_(std::move(prefix)),
      coloured_(is_terminal(stream) && variable("NO_COLOR").empty()) {}

void Screen::spans(const std::vector<Span>& parts) {
  constexpr std::array kCodes{"", "32", "1;33", "1;31", "2"};
  std::string text = prefix_;
  size_t width = 0;
  for (const auto& [content, tone] : parts) {
    const std::string safe = printable(content);
    width += safe.size();
    text += coloured_ && tone != Tone::kPlain
                ? fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<size_t>(tone)), safe)
                : safe;
  }
  absl::StripTrailingAsciiWhitespace(&text);
  if (page_width_ > 0) {
    if (rows_left_ < 0) return;
    rows_left_ -= static_cast<long>(width / page_width_ + 1);
    if (rows_left_ < 0) text = "(more than fits here)";
  }
  fmt::print(stream_, "{}\n", text);
}

void Screen::verdict(ExitCode code, const std::string& word, const std::string& rest) {
  spans({{absl::AsciiStrToUpper(word), tone_of(code)}, {": " + rest}});
}

void Screen::list(const std::string& title, const std::vector<std::string>& items, size_t most) {
  if (items.empty()) return;
  line("");
  line("{}", title);
  for (size_t index = 0; index < std::min(items.size(), most); ++index) line("  {}", items[index]);
  if (items.size() > most) line("  and {} more", items.size() - most);
}

void Screen::start_page() {
  if (!is_terminal(stream_)) return;
  fmt::print(stream_, "\x1b[H\x1b[2J");
  page_width_ = terminal_width(stream_);
  rows_left_ = size_of(stream_).ws_row - 2;
}

void tell(const std::string& text) { Screen(stderr).line("{}", text); }

std::string counted(size_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_size(std::uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", value, kUnits.at(unit));
}

std::string brief_hostlist(std::vector<std::string> names, size_t most) {
  sort_names(names);
  const size_t count = names.size();
  std::string list = fold_hostlist(std::move(names));
  const size_t cut = list.rfind(',', most);
  if (list.size() <= most || cut == std::string::npos) return list;
  return fmt::format("{},... ({})", list.substr(0, cut), counted(count, "node"));
}

std::string brief_hostlist(const std::string& hostlist, size_t most) {
  return hostlist.size() <= most ? hostlist : brief_hostlist(expand_hostlist(hostlist), most);
}

}  // namespace weft::client
