#include "daemon/access/authority.h"

#include <openssl/rand.h>

#include <stdexcept>
#include <vector>

#include "common/channel/openssl.h"

namespace weft::access {
namespace {

using openssl::Owned;
using openssl::require;

constexpr long kDay = 86400;
constexpr long kAuthoritySeconds = 20L * 365 * kDay;

struct Subject {
  std::string unit;
  std::string name;
  std::vector<std::pair<int, std::string>> extensions;
};

Owned<EVP_PKEY> make_key() {
  Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  require(key != nullptr, "cannot make a key");
  return key;
}

void add_field(X509& certificate, int field, const std::string& text) {
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  require(X509_NAME_add_entry_by_NID(X509_get_subject_name(&certificate), field, MBSTRING_UTF8,
                                     bytes.data(), static_cast<int>(bytes.size()), -1, 0) == 1,
          "a certificate's name takes 1 to 64 characters");
}

// With no issuer, the certificate signs itself.
Owned<X509> certify(const Subject& subject, EVP_PKEY& key, long valid_seconds, X509* issuer,
                    EVP_PKEY& issuer_key) {
  Owned<X509> certificate(X509_new());
  std::uint64_t serial = 0;
  require(certificate && RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1,
          "cannot make a certificate");
  if (issuer == nullptr) issuer = certificate.get();
  X509_set_version(certificate.get(), X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate.get()), serial);
  // Valid since yesterday, for nodes whose clocks are behind.
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -kDay);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), valid_seconds);
  X509_set_pubkey(certificate.get(), &key);
  add_field(*certificate, NID_organizationalUnitName, subject.unit);
  add_field(*certificate, NID_commonName, subject.name);
  X509_set_issuer_name(certificate.get(), X509_get_subject_name(issuer));
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate.get(), nullptr, nullptr, 0);
  for (const auto& [kind, value] : subject.extensions) {
    const Owned<X509_EXTENSION> entry(X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
    require(entry && X509_add_ext(certificate.get(), entry.get(), -1) == 1, "cannot add " + value);
  }
  require(X509_sign(certificate.get(), &issuer_key, EVP_sha256()) > 0, "cannot sign");
  return certificate;
}

}  // namespace

std::string make_authority() {
  const auto key = make_key();
  const Subject subject{"authority",
                        "Weft",
                        {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                         {NID_key_usage, "critical,keyCertSign"},
                         {NID_subject_key_identifier, "hash"}}};
  return openssl::to_pem(*key) +
         openssl::to_pem(*certify(subject, *key, kAuthoritySeconds, nullptr, *key));
}

std::string issue(const std::string& authority, Role role, const std::string& name,
                  double valid_seconds) {
  const auto signer = openssl::read_key(authority);
  const auto trusted = openssl::read_certificates(authority);
  if (!signer || trusted.empty()) throw std::invalid_argument("the authority's file is damaged");
  const bool serves = role == Role::kController;
  Subject subject{role_name(role),
                  name,
                  {{NID_basic_constraints, "critical,CA:FALSE"},
                   {NID_key_usage, "critical,digitalSignature"},
                   {NID_ext_key_usage, serves ? "serverAuth" : "clientAuth"},
                   {NID_authority_key_identifier, "keyid"}}};
  if (serves) {
    subject.extensions.emplace_back(NID_subject_alt_name,
                                    std::string("DNS:") + kControllerIdentity);
  }
  const auto key = make_key();
  const auto certificate =
      certify(subject, *key, static_cast<long>(valid_seconds), trusted.front().get(), *signer);
  std::string text = openssl::to_pem(*key) + openssl::to_pem(*certificate);
  for (const auto& root : trusted) text += openssl::to_pem(*root);
  return text;
}

}  // namespace weft::access
