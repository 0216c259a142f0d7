#pragma once

#include <mutex>
#include <optional>
#include <stdexcept>

#include "daemon/access/keyring.h"

namespace weft::access {

class Denied : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Decides what the holder of a certificate that TLS has accepted may do. Any thread may ask.
class Gatekeeper {
 public:
  // With no keyring, everyone may do everything.
  explicit Gatekeeper(std::optional<Keyring> keyring);

  // Empty with no keyring.
  std::string credentials_file() const { return keyring_ ? keyring_->controller_file() : ""; }

  // Who is calling. Throws Denied unless they have the role; an operator is also a viewer.
  Identity admit(const std::string& certificate, Role needed) const;
  // Whether credentials that were admitted have since expired or been revoked.
  bool has_lapsed(const Identity& identity) const;

  // Reads the files again, and returns whether an authority is no longer trusted. If they cannot
  // be read, it keeps what it had and says so in problem().
  bool refresh();
  std::string problem() const;
  // Of the controller's own credentials; 0 without any.
  double expires_at() const;

 private:
  void load();

  const std::optional<Keyring> keyring_;
  mutable std::mutex mutex_;
  Credentials own_;
  std::set<std::string> revoked_;
  std::string problem_;
};

}  // namespace weft::access
