#include "daemon/node/files.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>

#include <algorithm>
#include <array>

#include "common/topology/hostlist.h"
#include "common/unique_fd.h"

namespace weft::node {

std::string read_text(const fs::path& file) {
  constexpr size_t kLimit = 16 << 20;
  const UniqueFd fd(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::string text;
  std::array<char, 4096> block;
  while (fd && text.size() < kLimit) {
    const ssize_t count = read(fd.get(), block.data(), block.size());
    if (count <= 0) break;
    text.append(block.data(), count);
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  absl::StripAsciiWhitespace(&text);
  return text;
}

std::optional<uint64_t> read_number(const fs::path& file) {
  uint64_t number = 0;
  if (!absl::SimpleAtoi(read_text(file), &number)) return std::nullopt;
  return number;
}

std::vector<std::string> list_names(const fs::path& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end(), natural_less);
  return names;
}

std::string link_name(const fs::path& link) {
  std::error_code error;
  return fs::read_symlink(link, error).filename();
}

bool is_there(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

std::vector<std::string> split(const std::string& text, const char* separators) {
  return absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipEmpty());
}

std::pair<std::string, std::string> split_setting(const std::string& text) {
  std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits('=', 1));
  absl::StripAsciiWhitespace(&sides.first);
  absl::StripAsciiWhitespace(&sides.second);
  return sides;
}

std::vector<std::pair<std::string, std::string>> parse_settings(const std::string& text) {
  std::vector<std::pair<std::string, std::string>> settings;
  for (const std::string& line : split(text, "\r\n")) {
    auto setting = split_setting(line);
    if (!setting.first.empty() && !setting.first.starts_with('#')) {
      settings.push_back(std::move(setting));
    }
  }
  return settings;
}

}  // namespace weft::node
