#pragma once

namespace CLI {
class App;
}

namespace weft {

// The subcommands that work on a controller's folder, while it runs or not: credentials and backup.
void add_admin_commands(CLI::App& app);

}  // namespace weft
