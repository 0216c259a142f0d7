#include "client/host_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "bench_core/readers/text_input.h"
#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

bool is_count(absl::string_view word) {
  return std::all_of(word.begin(), word.end(), absl::ascii_isdigit);
}

// "user@host", "host:8" and "host*8" all mean the host.
std::string bare_host(std::string name) {
  name.erase(0, name.find('@') + 1);
  return name.substr(0, name.find_first_of(":*"));
}

// The names on a line end where its attributes begin: "n1 slots=8", "n1 slots = 8", "n1 8 all.q".
std::string hostlist_on(std::string_view line) {
  std::string text = absl::StrReplaceAll(std::string(line.substr(0, line.find('#'))),
                                         {{"\xc2\xa0", " "}, {"\"", ""}, {";", ","}});
  if (const size_t sign = text.find('='); sign != std::string::npos) {
    absl::string_view before =
        absl::StripTrailingAsciiWhitespace(absl::string_view(text).substr(0, sign));
    text.resize(before.find_last_of(" \t,:") + 1);
    if (absl::StripAsciiWhitespace(text).empty())
      throw std::invalid_argument("it begins with no host name");
  }
  std::string list;
  for (const absl::string_view word :
       absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty())) {
    const bool in_brackets = list.rfind('[') + 1 > list.rfind(']') + 1;
    if (!list.empty() && !in_brackets && is_count(word)) break;
    list.append(list.empty() || in_brackets ? "" : ",").append(word.data(), word.size());
  }
  return list;
}

std::string plain_spelling(const std::string& name) {
  const bool is_address = name.find_first_not_of("0123456789.") == std::string::npos;
  return absl::AsciiStrToLower(is_address ? name : name.substr(0, name.find('.')));
}

}  // namespace

std::vector<std::string> read_host_file(std::istream& in) {
  std::vector<std::string> names;
  std::unordered_set<std::string> seen;
  bench::TextInput input(in);
  HostlistRoom room;
  for (std::string_view line; input.next_line(line);) {
    try {
      const std::string list = hostlist_on(line);
      if (list.find_first_not_of(',') == std::string::npos) continue;
      for (std::string& entry : expand_hostlist(list, room)) {
        std::string name = bare_host(std::move(entry));
        if (!name.empty() && seen.insert(name).second) names.push_back(std::move(name));
      }
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(fmt::format("line {}: {}", input.line_number(), error.what()));
    }
  }
  if (names.empty()) throw std::invalid_argument("it names no host");
  return names;
}

void respell(std::vector<std::string>& names, const std::vector<std::string>& known) {
  const std::unordered_set<std::string> exact(known.begin(), known.end());
  std::unordered_multimap<std::string, std::string> by_spelling;
  for (const std::string& name : known) by_spelling.emplace(plain_spelling(name), name);
  for (std::string& name : names) {
    const std::string spelling = plain_spelling(name);
    if (exact.contains(name) || by_spelling.count(spelling) != 1) continue;
    const std::string& candidate = by_spelling.find(spelling)->second;
    // The same name in two domains is two hosts.
    const bool both_have_domains =
        name.find('.') != std::string::npos && candidate.find('.') != std::string::npos;
    if (!both_have_domains || absl::AsciiStrToLower(name) == absl::AsciiStrToLower(candidate))
      name = candidate;
  }
}

}  // namespace weft::client
