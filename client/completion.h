#pragma once

#include <string>

#include "common/options.h"

namespace weft::client {

// A script for bash, from the program's own subcommands and options.
std::string bash_completion(const CLI::App& app);

}  // namespace weft::client
