#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <string>
#include <vector>

// Owning handles for OpenSSL's objects, and PEM text to and from them.
namespace weft::openssl {

struct Free {
  void operator()(BIO* bio) const { BIO_free(bio); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(X509_EXTENSION* extension) const { X509_EXTENSION_free(extension); }
  void operator()(X509_STORE* store) const { X509_STORE_free(store); }
  void operator()(X509_STORE_CTX* context) const { X509_STORE_CTX_free(context); }
};

template <typename Object>
using Owned = std::unique_ptr<Object, Free>;

// Throws OpenSSL's latest error unless `succeeded`.
void require(bool succeeded, const std::string& what);

// Null if there is none, or if it needs a pass phrase.
Owned<EVP_PKEY> read_key(const std::string& pem);
std::vector<Owned<X509>> read_certificates(const std::string& pem);

// Makes each later TLS connection of this process free its 33 KiB of record buffers while it is
// silent. gRPC has no option for that.
void release_idle_buffers();

std::string to_pem(const EVP_PKEY& key);
std::string to_pem(const X509& certificate);

}  // namespace weft::openssl
