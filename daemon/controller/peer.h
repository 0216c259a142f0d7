#pragma once

#include <absl/strings/str_replace.h>
#include <grpcpp/server_context.h>

#include <string>

namespace weft::controller {

// The caller's certificate as PEM; empty on a plain-text channel.
inline std::string peer_certificate(const grpc::ServerContextBase& context) {
  const auto authentication = context.auth_context();
  if (!authentication) return "";
  const auto values = authentication->FindPropertyValues("x509_pem_cert");
  return values.empty() ? "" : std::string(values.front().data(), values.front().size());
}

// The caller's IP address, from "ipv4:10.0.0.1:5000" or "ipv6:%5Bfd00::1%5D:5000".
inline std::string peer_host(const grpc::ServerContextBase& context) {
  const std::string uri = context.peer();
  const size_t start = uri.find(':') + 1;
  return absl::StrReplaceAll(uri.substr(start, uri.rfind(':') - start),
                             {{"%5B", ""}, {"%5D", ""}, {"%25", "%"}});
}

}  // namespace weft::controller
