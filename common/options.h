#pragma once

#include <chrono>
#include <string>

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace weft {

// Exit codes, in the manner of Nagios plugins.
enum ExitCode : int { kExitHealthy = 0, kExitSuspect = 1, kExitFaulty = 2, kExitUnknown = 3 };

const char* version();

// Adds --config and --version, and parses. A long option that the command line leaves out comes
// from its variable (--data-dir: WEFT_DATA_DIR), or else from the file's key of the same name.
// The program's options may follow a subcommand. Returns false once it has printed help or the
// version, and throws std::invalid_argument for anything wrong.
bool parse_options(CLI::App& app, int argc, const char* const* argv);

// An option that takes "500ms", "30s", "5m", "1h30m" or a number of seconds, above zero.
CLI::Option* add_duration(CLI::App& app, const std::string& name,
                          std::chrono::duration<double>& value, const std::string& help);

}  // namespace weft
