#include "common/config_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <toml++/toml.h>

#include <filesystem>
#include <set>

namespace weft {
namespace {

constexpr std::uintmax_t kMaxConfigBytes = 1 << 20;

std::string scalar_text(const toml::node& node, const ConfigEntry& entry) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  throw std::invalid_argument(fmt::format(
      "{}: '{}' must be a string, a number, true, false or a list; the file has no sections",
      entry.origin, entry.key));
}

toml::table parse_toml(const std::string& path) {
  std::error_code problem;
  const std::uintmax_t size = std::filesystem::file_size(path, problem);
  if (problem) throw std::invalid_argument(fmt::format("{}: {}", path, problem.message()));
  if (size > kMaxConfigBytes) {
    throw std::invalid_argument(path + ": a configuration file may hold at most 1 MiB");
  }
  try {
    return toml::parse_file(path);
  } catch (const toml::parse_error& error) {
    throw std::invalid_argument(
        fmt::format("{}:{}: {}", path, error.source().begin.line, error.description()));
  }
}

}  // namespace

std::string canonical_key(const std::string& key) {
  return absl::AsciiStrToLower(absl::StrReplaceAll(key, {{"_", "-"}}));
}

std::vector<ConfigEntry> read_config(const std::string& path) {
  std::vector<ConfigEntry> entries;
  std::set<std::string> seen;
  for (const auto& [key, node] : parse_toml(path)) {
    ConfigEntry entry{.key = canonical_key(std::string(key.str())),
                      .is_boolean = node.is_boolean(),
                      .origin = fmt::format("{}:{}", path, key.source().begin.line)};
    if (!seen.insert(entry.key).second) {
      throw std::invalid_argument(fmt::format("{}: '{}' is set twice", entry.origin, entry.key));
    }
    if (const auto* list = node.as_array()) {
      for (const auto& item : *list) entry.values.push_back(scalar_text(item, entry));
    } else {
      entry.values.push_back(scalar_text(node, entry));
    }
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace weft
