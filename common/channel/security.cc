#include "common/channel/security.h"

#include <CLI/App.hpp>

namespace weft {

void add_security_flags(CLI::App& app, Security& security, const std::string& credentials_help) {
  app.add_option("--credentials", security.credentials, credentials_help)->type_name("PATH");
  app.add_flag("--insecure", security.insecure,
               "Use plain text instead, and let in anyone who can reach the controller");
}

}  // namespace weft
