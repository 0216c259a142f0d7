#pragma once

#include <memory>

#include "common/channel/address.h"
#include "common/channel/security.h"

namespace grpc {
class Channel;
class ServerBuilder;
class ServerCredentials;
}  // namespace grpc

namespace weft {

// Throws unless `security` is enough to open a channel with.
void require_usable(const Security& security);

// Reads the credentials afresh, so that a new file takes effect with the next connection.
std::shared_ptr<grpc::Channel> dial(const Address& controller, const Security& security);

// Sets the controller's limits, and returns what its connections need. It follows changes to the
// file; with none, connections are plain text.
std::shared_ptr<grpc::ServerCredentials> configure_server(grpc::ServerBuilder& builder,
                                                          const std::string& credentials_file);

}  // namespace weft
