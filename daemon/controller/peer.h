#pragma once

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

}  // namespace weft::controller
