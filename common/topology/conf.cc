#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "common/topology/builder.h"

namespace weft {
namespace {

constexpr std::array<std::string_view, 6> kConfKeys = {"switchname", "blockname", "nodes",
                                                       "switches",   "linkspeed", "blocksizes"};

// The Key=Value settings of a line, by lower-case key. A value runs up to the next key, so that
// "Nodes = a, b" means what it seems to.
std::map<std::string, std::string> conf_settings(const std::string& text, int line,
                                                 const TopologyBuilder& builder) {
  std::vector<absl::string_view> pieces = absl::StrSplit(text, '=');
  if (pieces.size() == 1)
    builder.refuse(line, fmt::format("expected SwitchName= or BlockName=, found '{}'", text));
  std::map<std::string, std::string> settings;
  absl::string_view key = absl::StripAsciiWhitespace(pieces.front());
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    const std::string lower = absl::AsciiStrToLower(key);
    if (std::ranges::find(kConfKeys, lower) == kConfKeys.end())
      builder.refuse(line, fmt::format("unknown setting '{}'", std::string(key)));
    absl::string_view value = absl::StripTrailingAsciiWhitespace(pieces[i]);
    if (i + 1 < pieces.size()) {
      key = value.substr(value.find_last_of(" \t") + 1);
      value.remove_suffix(key.size());
    }
    value = absl::StripSuffix(absl::StripPrefix(absl::StripAsciiWhitespace(value), "\""), "\"");
    if (!settings.emplace(lower, value).second)
      builder.refuse(line, fmt::format("'{}' is set twice", lower));
  }
  return settings;
}

void add_conf_line(const std::string& text, int line, TopologyBuilder& builder) {
  auto settings = conf_settings(text, line, builder);
  if (settings.size() == 1 && settings.contains("blocksizes")) return;
  const bool is_block = settings.contains("blockname");
  if (is_block == settings.contains("switchname"))
    builder.refuse(line, "a line needs either SwitchName= or BlockName=");
  if (is_block && settings.contains("switches")) builder.refuse(line, "a block has no Switches=");
  const std::string& name = settings[is_block ? "blockname" : "switchname"];
  if (std::ranges::any_of(name, absl::ascii_isspace))
    builder.refuse(line, fmt::format("'{}' is not one name; is an '=' missing?", name));
  builder.add(line, name, settings["nodes"], settings["switches"], is_block);
}

}  // namespace

void parse_topology_conf(const std::string& text, TopologyBuilder& builder) {
  std::string joined;
  int line = 0;
  int first_line = 0;
  const std::string ended = text + "\n";  // so that a final backslash continues into something
  for (absl::string_view piece : absl::StrSplit(ended, '\n')) {
    ++line;
    if (joined.empty()) first_line = line;
    piece = absl::StripTrailingAsciiWhitespace(piece.substr(0, piece.find('#')));
    const bool continues = absl::ConsumeSuffix(&piece, "\\");
    joined.append(piece.data(), piece.size());
    if (continues || joined.empty()) continue;
    add_conf_line(joined, first_line, builder);
    joined.clear();
  }
}

}  // namespace weft
