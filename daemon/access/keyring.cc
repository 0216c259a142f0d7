#include "daemon/access/keyring.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include "common/unique_fd.h"
#include "daemon/access/authority.h"

namespace weft::access {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAuthorityFile = "authority.pem";
constexpr size_t kFingerprintDigits = 64;

void write_durably(int fd, const std::string& text, const fs::path& file) {
  const std::string what = "cannot write " + file.string();
  for (std::string_view rest = text; !rest.empty();) {
    rest.remove_prefix(checked(write(fd, rest.data(), rest.size()), what));
  }
  checked(fsync(fd), what);
}

void replace_private_file(const fs::path& file, const std::string& text) {
  std::string draft = file.string() + ".XXXXXX";
  const UniqueFd fd(checked(mkostemp(draft.data(), O_CLOEXEC), "cannot write " + file.string()));
  try {
    write_durably(fd.get(), text, file);
    fs::rename(draft, file);
  } catch (...) {
    unlink(draft.c_str());
    throw;
  }
}

bool is_fingerprint(const std::string& text) {
  return text.size() == kFingerprintDigits && std::ranges::all_of(text, absl::ascii_isxdigit);
}

}  // namespace

Keyring::Keyring(const fs::path& data_dir, const fs::path& given)
    : controller_file_(given), revoked_file_(data_dir / "revoked") {
  // A mistyped file name must not become a new authority's folder.
  if (fs::is_regular_file(given) || given.extension() == ".pem") return;
  folder_ = given.empty() ? data_dir / "credentials" : given;
  controller_file_ = folder_ / "controller.pem";
}

void Keyring::create_if_new() const {
  if (!is_new()) return;
  if (fs::create_directories(folder_)) fs::permissions(folder_, fs::perms::owner_all);
  if (!fs::exists(folder_ / kAuthorityFile)) {
    replace_private_file(folder_ / kAuthorityFile, make_authority());
  }
  // The controller's comes last, so that an interrupted start is made up for by the next.
  for (const Role role : {Role::kAgent, Role::kViewer, Role::kOperator, Role::kController}) {
    const fs::path file = folder_ / (role_name(role) + ".pem");
    if (fs::exists(file)) continue;
    issue(role, role == Role::kAgent ? kAnyNode : role_name(role), kDefaultValidSeconds, file);
  }
  spdlog::info("created agent.pem, viewer.pem and operator.pem in {}", folder_.string());
}

void Keyring::issue(Role role, const std::string& name, double valid_seconds,
                    const fs::path& file) const {
  if (folder_.empty()) throw std::invalid_argument("the site's own authority must issue this");
  replace_private_file(
      file, access::issue(read_pem_file(folder_ / kAuthorityFile), role, name, valid_seconds));
}

std::string Keyring::revoke(const std::string& subject) const {
  const std::string fingerprint = is_fingerprint(subject)
                                      ? absl::AsciiStrToLower(subject)
                                      : read_identity(read_pem_file(subject)).fingerprint;
  // Without this, a wrong --data-dir would look like success.
  if (!fs::exists(revoked_file_.parent_path() / "weft.db")) {
    throw std::invalid_argument(revoked_file_.parent_path().string() +
                                " is no controller's folder");
  }
  // It is no secret, and the controller must be able to read it whoever wrote it.
  const UniqueFd fd(
      checked(open(revoked_file_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644),
              "cannot write " + revoked_file_.string()));
  checked(fchmod(fd.get(), 0644), "cannot write " + revoked_file_.string());
  write_durably(fd.get(), "\n" + fingerprint + "\n", revoked_file_);
  return fingerprint;
}

std::set<std::string> Keyring::revoked() const {
  std::ifstream file(revoked_file_);
  if (!file && errno != ENOENT) checked(-1, "cannot read " + revoked_file_.string());
  std::set<std::string> fingerprints;
  for (std::string word; file >> word;) {
    // Only the digits count, whatever an editor has put around them.
    std::erase_if(word, [](char letter) { return !absl::ascii_isxdigit(letter); });
    if (is_fingerprint(word)) fingerprints.insert(absl::AsciiStrToLower(word));
  }
  return fingerprints;
}

}  // namespace weft::access
