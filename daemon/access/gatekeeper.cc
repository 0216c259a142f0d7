#include "daemon/access/gatekeeper.h"

#include <spdlog/spdlog.h>

namespace weft::access {

Gatekeeper::Gatekeeper(std::optional<Keyring> keyring) : keyring_(std::move(keyring)) {
  if (!keyring_) return;
  keyring_->create_if_new();
  load();
}

Identity Gatekeeper::admit(const std::string& certificate, Role needed) const {
  if (!keyring_) return {.role = needed, .name = kAnyNode};
  if (certificate.empty()) throw Denied("the call has no certificate");
  Identity identity = read_identity(certificate);
  // A revocation holds from the moment that its command returns.
  if (keyring_->revoked().contains(identity.fingerprint))
    throw Denied("these credentials are revoked");
  if (has_lapsed(identity)) throw Denied("these credentials have expired");
  const bool views = needed == Role::kViewer && identity.role == Role::kOperator;
  if (identity.role != needed && !views) {
    throw Denied(fmt::format("this needs {} credentials, and these have the role {}",
                             role_name(needed), role_name(identity.role)));
  }
  return identity;
}

bool Gatekeeper::has_lapsed(const Identity& identity) const {
  const std::lock_guard lock(mutex_);
  return keyring_ && (revoked_.contains(identity.fingerprint) ||
                      identity.expires_at < static_cast<double>(std::time(nullptr)));
}

void Gatekeeper::load() {
  const std::string file = keyring_->controller_file();
  Credentials own = read_credentials(file);
  if (own.identity.role != Role::kController) {
    throw std::invalid_argument(file + " does not have the role controller");
  }
  std::set<std::string> revoked = keyring_->revoked();
  const std::lock_guard lock(mutex_);
  own_ = std::move(own);
  revoked_ = std::move(revoked);
  problem_.clear();
}

bool Gatekeeper::refresh() {
  if (!keyring_) return false;
  const std::string roots_before = own_.roots;
  try {
    load();
  } catch (const std::exception& error) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(problem_, error.what()) != problem_) spdlog::error("{}", problem_);
  }
  return own_.roots.find(roots_before) == std::string::npos;
}

std::string Gatekeeper::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

double Gatekeeper::expires_at() const {
  const std::lock_guard lock(mutex_);
  return own_.expires_at;
}

}  // namespace weft::access
