#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "common/channel/certificate.h"

namespace weft::access {

constexpr double kDefaultValidSeconds = 3 * 365 * 86400.0;

// The controller's credentials on disk: Weft's own folder, or a file of the site's.
class Keyring {
 public:
  // `given` is the controller's --credentials, and may be empty.
  Keyring(const std::filesystem::path& data_dir, const std::filesystem::path& given);

  // On a first start, makes the authority and a file for each role.
  void create_if_new() const;
  bool is_new() const { return !folder_.empty() && !std::filesystem::exists(controller_file_); }

  const std::filesystem::path& controller_file() const { return controller_file_; }
  // Replaces `file` in one step, readable by its owner alone.
  void issue(Role role, const std::string& name, double valid_seconds,
             const std::filesystem::path& file) const;

  // `subject` is a credentials file or a fingerprint. Returns the fingerprint.
  std::string revoke(const std::string& subject) const;
  std::set<std::string> revoked() const;

 private:
  std::filesystem::path folder_;  // empty where the site has its own authority
  std::filesystem::path controller_file_;
  std::filesystem::path revoked_file_;
};

}  // namespace weft::access
