#pragma once

#include <string>

#include "common/channel/security.h"
#include "daemon/runtime/event_loop.h"

namespace weft::controller {

struct Options {
  std::string listen = ":24810";
  std::string metrics = ":24812";
  std::string data_dir = "/var/lib/weft";
  std::string topology;
  Seconds interval{300};
  Security security;
};

// Throws what run() would about the options, and changes nothing.
void validate(const Options& options);

// Ends the process on SIGTERM or SIGINT.
void run(const Options& options);

}  // namespace weft::controller
