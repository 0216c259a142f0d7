#pragma once

#include <string>

#include "common/channel/security.h"
#include "daemon/node/node.h"
#include "daemon/runtime/event_loop.h"

namespace weft::agent {

struct Options {
  std::string controller;
  std::string metrics = ":24811";
  std::string switch_name;
  Seconds start_timeout{0};  // zero for the backend's own
  Security security;
  node::Options node;
};

// Throws what run() would about the options, and changes nothing.
void validate(const Options& options);

// Until SIGTERM or SIGINT.
void run(const Options& options);

}  // namespace weft::agent
