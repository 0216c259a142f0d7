#include "common/topology/topology.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "common/text.h"
#include "common/topology/builder.h"

namespace weft {
namespace {

// A topology.yaml is a list, and no line of a topology.conf begins as one does.
bool looks_like_yaml(const std::string& text) {
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (!line.empty() && line[0] != '#') return line[0] == '-' || line[0] == '[' || line[0] == '%';
  }
  return false;
}

}  // namespace

Topology parse_topology(std::string_view text, std::string_view file) {
  TopologyBuilder builder(file);
  if (text.size() > kMaxTopologyBytes)
    builder.refuse(1, fmt::format("the file is larger than {} MiB", kMaxTopologyBytes >> 20));
  if (text.find('\0') != std::string_view::npos)
    builder.refuse(1, "the file holds NUL bytes; save it as UTF-8 text");
  const std::string plain =
      absl::StrReplaceAll({text.data(), text.size()}, {{"\xEF\xBB\xBF", ""},  // byte-order mark
                                                       {"\xC2\xA0", " "},     // no-break space
                                                       {"\r\n", "\n"},
                                                       {"\r", "\n"}});
  (looks_like_yaml(plain) ? parse_topology_yaml : parse_topology_conf)(plain, builder);
  return std::move(builder).finish();
}

Leaves leaves_of(const Topology& topology) {
  Leaves leaves;
  for (const Switch& entry : topology.switches) {
    if (entry.is_block) continue;
    for (const std::string& node : entry.nodes) leaves.emplace(node, entry.name);
  }
  return leaves;
}

Topology read_topology(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  std::array<char, 1 << 16> block{};
  while (stream && text.size() <= kMaxTopologyBytes) {
    stream.read(block.data(), block.size());
    text.append(block.data(), stream.gcount());
  }
  if (!stream && !stream.eof())
    throw std::system_error(errno, std::generic_category(), printable(file.string()));
  return parse_topology(text, file.string());
}

}  // namespace weft
