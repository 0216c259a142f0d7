#pragma once

#include <string>

namespace weft {

enum class Role { kNone, kViewer, kOperator, kAgent, kController };

// Each is a certificate's organisational unit. Any other word is kNone.
std::string role_name(Role role);
Role role_named(const std::string& name);

// The DNS name that a controller's certificate must carry, whatever address it is dialled by.
constexpr const char* kControllerIdentity = "weft-controller";
// The common name of an agent's certificate that is not bound to one node.
constexpr const char* kAnyNode = "*";

struct Identity {
  Role role = Role::kNone;
  std::string name;
  std::string fingerprint;  // SHA-256 of the public key, which a signature's holder cannot vary
  double expires_at = 0;    // seconds since the Unix epoch
};

// Of the first certificate in `pem`. Throws std::invalid_argument if there is none.
Identity read_identity(const std::string& pem);

std::string read_pem_file(const std::string& path);

// What one file holds, each part as PEM.
struct Credentials {
  std::string key;
  std::string chain;  // the key's certificate, and any intermediate authorities
  std::string roots;
  Identity identity;
  double expires_at = 0;  // the holder's or its roots', whichever comes first
};

// Throws unless the file has every part, and its key fits its certificate.
Credentials read_credentials(const std::string& path);

}  // namespace weft
