#include "common/channel/certificate.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "common/channel/openssl.h"
#include "common/unique_fd.h"

namespace weft {
namespace {

using openssl::Owned;

constexpr std::array kRoleNames{"none", "viewer", "operator", "agent", "controller"};
constexpr std::uintmax_t kMaxCredentialsBytes = 1 << 20;

// Empty if the subject has none, or several: which one counts would be a guess.
std::string subject_field(const X509& certificate, int field) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const int index = X509_NAME_get_index_by_NID(subject, field, -1);
  if (index < 0 || X509_NAME_get_index_by_NID(subject, field, index) >= 0) return "";
  unsigned char* text = nullptr;
  const int size =
      ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
  std::string copy(text, text + std::max(size, 0));
  OPENSSL_free(text);
  return copy;
}

double expiry_of(const X509& certificate) {
  std::tm time{};
  ASN1_TIME_to_tm(X509_get0_notAfter(&certificate), &time);
  return static_cast<double>(timegm(&time));
}

Identity identity_of(const X509& certificate) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  openssl::require(X509_pubkey_digest(&certificate, EVP_sha256(), digest.data(), nullptr) == 1,
                   "cannot take a fingerprint");
  return {.role = role_named(subject_field(certificate, NID_organizationalUnitName)),
          .name = subject_field(certificate, NID_commonName),
          .fingerprint = absl::BytesToHexString(std::string(digest.begin(), digest.end())),
          .expires_at = expiry_of(certificate)};
}

}  // namespace

std::string role_name(Role role) { return kRoleNames.at(static_cast<size_t>(role)); }

Role role_named(const std::string& name) {
  const auto* found = std::ranges::find(kRoleNames, absl::AsciiStrToLower(name));
  return found == kRoleNames.end() ? Role::kNone : static_cast<Role>(found - kRoleNames.begin());
}

Identity read_identity(const std::string& pem) {
  const auto certificates = openssl::read_certificates(pem);
  if (certificates.empty()) throw std::invalid_argument("there is no certificate in it");
  return identity_of(*certificates.front());
}

std::string read_pem_file(const std::string& path) {
  std::ifstream file(path);
  checked(file ? 0 : -1, "cannot read " + path);
  if (!std::filesystem::is_regular_file(path) ||
      std::filesystem::file_size(path) > kMaxCredentialsBytes) {
    throw std::invalid_argument(path + " is not a PEM file of at most 1 MiB");
  }
  return {std::istreambuf_iterator<char>(file), {}};
}

Credentials read_credentials(const std::string& path) {
  const std::string text = read_pem_file(path);
  const auto key = openssl::read_key(text);
  const auto certificates = openssl::read_certificates(text);
  if (!key || certificates.size() < 2 ||
      X509_check_private_key(certificates.front().get(), key.get()) != 1) {
    throw std::invalid_argument(
        fmt::format("{} must hold, as PEM: a private key with no pass phrase, that key's "
                    "certificate, and then the certificates of the authorities",
                    path));
  }
  Credentials credentials{.key = openssl::to_pem(*key),
                          .chain = openssl::to_pem(*certificates.front()),
                          .identity = identity_of(*certificates.front())};
  double authority_expires_at = 0;
  for (size_t index = 1; index < certificates.size(); ++index) {
    X509& authority = *certificates[index];
    const bool is_root = X509_self_signed(&authority, 0) == 1;
    (is_root ? credentials.roots : credentials.chain) += openssl::to_pem(authority);
    if (is_root) authority_expires_at = std::max(authority_expires_at, expiry_of(authority));
  }
  if (credentials.roots.empty()) throw std::invalid_argument(path + " holds no root authority");
  credentials.expires_at = std::min(credentials.identity.expires_at, authority_expires_at);
  return credentials;
}

}  // namespace weft
