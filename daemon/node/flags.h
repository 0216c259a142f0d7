#pragma once

#include <string>

#include "daemon/node/options.h"
#include "weft/v1/node.pb.h"

namespace CLI {
class App;
}

namespace weft::node {

// The flags of `weftd agent` and `weftd inventory`. An empty name becomes the short host name.
void add_flags(CLI::App& app, Options& options);

// For `weftd inventory`; safe for a terminal.
std::string render(const v1::Inventory& inventory);

}  // namespace weft::node
