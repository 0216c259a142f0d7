#include "client/completion.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <CLI/App.hpp>
#include <map>

namespace weft::client {
namespace {

// What can follow each option that takes a value: its choices, or nothing for any file.
using Choices = std::map<std::string, std::string>;

std::string words_of(const CLI::App& command, Choices& choices) {
  std::vector<std::string> words;
  for (const CLI::App* sub : command.get_subcommands({})) words.push_back(sub->get_name());
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;
    const std::string type = option->get_type_name();
    const bool lists_choices = type.find('|') != std::string::npos;
    for (const std::string& name : option->get_lnames()) {
      words.push_back("--" + name);
      if (option->get_items_expected_min() == 0) continue;
      choices["--" + name] = lists_choices ? absl::StrReplaceAll(type, {{"|", " "}}) : "";
    }
  }
  return absl::StrJoin(words, " ");
}

}  // namespace

std::string bash_completion(const CLI::App& app) {
  Choices choices;
  const std::string top = words_of(app, choices);
  std::string commands;
  for (const CLI::App* command : app.get_subcommands({})) {
    commands += fmt::format("      {}) words=\"{} {}\"; break ;;\n", command->get_name(),
                            words_of(*command, choices), top.substr(top.find("--")));
  }
  std::string values;
  for (const auto& [option, words] : choices)
    values += fmt::format("    {}) words=\"{}\" ;;\n", option, words);
  return fmt::format(R"(# Load with: source <({0} completion bash)
_{0}() {{
  local word words="{1}" typed=${{COMP_WORDS[COMP_CWORD]}}
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $word in
{2}    esac
  done
  case ${{COMP_WORDS[COMP_CWORD-1]}} in
{3}  esac
  # Options wait for a dash, so that files are offered where they can follow.
  COMPREPLY=()
  for word in $words; do
    if [[ $word == "$typed"* && ($word != -* || $typed == -*) ]]; then COMPREPLY+=("$word"); fi
  done
}}
complete -o default -F _{0} {0}
)",
                     app.get_name(), top, commands, values);
}

}  // namespace weft::client
