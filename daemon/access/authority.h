#pragma once

#include <string>

#include "common/channel/certificate.h"

namespace weft::access {

// A new key and its self-signed certificate, as PEM.
std::string make_authority();

// The text of a credentials file. Certificates in `authority` after the first are trusted too.
std::string issue(const std::string& authority, Role role, const std::string& name,
                  double valid_seconds);

}  // namespace weft::access
