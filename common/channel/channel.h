#pragma once

#include <memory>

#include "common/channel/address.h"
#include "common/channel/security.h"

namespace grpc {
class Channel;
class ChannelCredentials;
class ServerBuilder;
class ServerCredentials;
}  // namespace grpc

namespace weft {

// Reads the file as it is now. Throws unless `security` is enough to open a channel with.
std::shared_ptr<grpc::ChannelCredentials> client_credentials(const Security& security);

std::shared_ptr<grpc::Channel> dial(const Address& controller,
                                    const std::shared_ptr<grpc::ChannelCredentials>& credentials);

// Sets the controller's limits, and returns what its connections need. It follows changes to the
// file; with none, connections are plain text.
std::shared_ptr<grpc::ServerCredentials> configure_server(grpc::ServerBuilder& builder,
                                                          const std::string& credentials_file);

}  // namespace weft
