#include "common/options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <iostream>

#include "common/config_file.h"
#include "common/text.h"

namespace weft {
namespace {

using OptionsByName = std::multimap<std::string, CLI::Option*>;

// The long options of `app` and of its subcommands: all, or only those that were chosen.
void collect(CLI::App& app, bool chosen_only, OptionsByName& found) {
  for (CLI::Option* option : app.get_options()) {
    if (!option->get_configurable()) continue;
    for (const auto& name : option->get_lnames()) found.emplace(canonical_key(name), option);
  }
  for (CLI::App* sub : app.get_subcommands({})) {
    const bool is_option_group = sub->get_name().empty();
    if (!chosen_only || is_option_group || sub->parsed()) collect(*sub, chosen_only, found);
  }
}

void allow_options_anywhere(CLI::App& app) {
  for (CLI::App* sub : app.get_subcommands({})) allow_options_anywhere(*sub->fallthrough());
}

void apply(CLI::Option& option, const std::vector<std::string>& values, const std::string& origin) {
  try {
    if (values.empty()) return;
    option.add_result(values);
    option.run_callback();
  } catch (const std::exception& error) {
    throw std::invalid_argument(fmt::format("{}: {}", origin, error.what()));
  }
}

void apply_variables(const OptionsByName& chosen) {
  for (const auto& [name, option] : chosen) {
    const auto variable = "WEFT_" + absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}}));
    const char* value = std::getenv(variable.c_str());
    if (option->empty() && value != nullptr && *value != '\0') apply(*option, {value}, variable);
  }
}

// One file can serve several subcommands, so only a key that none of them knows is an error.
void apply_file(const std::string& path, const OptionsByName& chosen, const OptionsByName& all) {
  for (const ConfigEntry& entry : read_config(path)) {
    if (!all.contains(entry.key)) {
      throw std::invalid_argument(fmt::format("{}: unknown key '{}'", entry.origin, entry.key));
    }
    const auto [first, last] = chosen.equal_range(entry.key);
    for (auto it = first; it != last; ++it) {
      CLI::Option& option = *it->second;
      if (entry.is_boolean && option.get_items_expected_min() > 0) {
        throw std::invalid_argument(
            fmt::format("{}: '{}' takes a value, not true or false", entry.origin, entry.key));
      }
      if (option.empty()) apply(option, entry.values, entry.origin);
    }
  }
}

void fill_in(CLI::App& app, std::string path) {
  OptionsByName chosen;
  OptionsByName all;
  collect(app, true, chosen);
  collect(app, false, all);
  apply_variables(chosen);
  const char* variable = std::getenv("WEFT_CONFIG");
  if (path.empty() && variable != nullptr) path = variable;
  if (!path.empty()) apply_file(path, chosen, all);
}

}  // namespace

const char* version() { return WEFT_VERSION; }

bool parse_options(CLI::App& app, int argc, const char* const* argv) {
  allow_options_anywhere(app);
  app.set_version_flag("--version", fmt::format("{} {}", app.get_name(), version()));
  // An option's callback runs once the command line is read and before requirements are checked.
  app.add_option(
         "--config",
         [&app](const CLI::results_t& given) {
           fill_in(app, given.empty() ? "" : given.back());
           return true;
         },
         "TOML file with the long options' names as keys")
      ->type_name("FILE")
      ->configurable(false)
      ->force_callback();
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return false;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(fmt::format("{}; see --help", error.what()));
  }
  return true;
}

CLI::Option* add_duration(CLI::App& app, const std::string& name,
                          std::chrono::duration<double>& value, const std::string& help) {
  const auto parse = [&value, name](const std::string& typed) {
    double seconds = 0;
    if (!absl::SimpleAtod(typed, &seconds)) seconds = parse_duration(typed).value_or(0);
    if (!std::isnormal(seconds) || seconds < 0.001 || seconds > 3650.0 * 24 * 3600) {
      throw CLI::ValidationError(
          name, fmt::format("'{}' is no duration from 1ms to 3650d, such as 30s or 5m", typed));
    }
    value = std::chrono::duration<double>(seconds);
  };
  const std::string preset = absl::FormatDuration(absl::Seconds(value.count()));
  return app
      .add_option_function<std::string>(
          name, parse, value.count() > 0 ? fmt::format("{} [{}]", help, preset) : help)
      ->type_name("DURATION");
}

}  // namespace weft
