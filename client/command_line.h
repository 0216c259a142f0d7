#pragma once

#include "common/options.h"

namespace weft::client {

// Runs the command that the arguments name.
ExitCode run_command_line(int argc, char** argv);

}  // namespace weft::client
