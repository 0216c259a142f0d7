#include "common/channel/openssl.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <stdexcept>

namespace weft::openssl {
namespace {

Owned<BIO> reader_of(const std::string& text) {
  return Owned<BIO>(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

template <typename Write>
std::string written_by(Write write) {
  const Owned<BIO> memory(BIO_new(BIO_s_mem()));
  require(memory && write(memory.get()) == 1, "cannot write PEM");
  std::string text(BIO_ctrl_pending(memory.get()), '\0');
  BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

// The default would prompt on the terminal.
int no_pass_phrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) {
  return -1;
}

}  // namespace

void require(bool succeeded, const std::string& what) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_get_error());
  throw std::runtime_error(what + ": " + (reason != nullptr ? reason : "OpenSSL gave no reason"));
}

Owned<EVP_PKEY> read_key(const std::string& pem) {
  Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(reader_of(pem).get(), nullptr, no_pass_phrase, nullptr));
  ERR_clear_error();
  return key;
}

std::vector<Owned<X509>> read_certificates(const std::string& pem) {
  std::vector<Owned<X509>> certificates;
  const Owned<BIO> reader = reader_of(pem);
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, no_pass_phrase, nullptr)) {
    certificates.emplace_back(next);
  }
  ERR_clear_error();  // the end of the text counts as one
  return certificates;
}

void release_idle_buffers() {
  // OpenSSL calls this for each new connection, so that its user can attach data.
  const auto on_new = [](void* connection, void*, CRYPTO_EX_DATA*, int, long, void*) {
    SSL_set_mode(static_cast<SSL*>(connection), SSL_MODE_RELEASE_BUFFERS);
  };
  require(SSL_get_ex_new_index(0, nullptr, on_new, nullptr, nullptr) >= 0, "cannot set up TLS");
}

std::string to_pem(const EVP_PKEY& key) {
  return written_by([&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, &key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string to_pem(const X509& certificate) {
  return written_by([&](BIO* out) { return PEM_write_bio_X509(out, &certificate); });
}

}  // namespace weft::openssl
