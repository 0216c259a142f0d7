#pragma once

#include <google/protobuf/message_lite.h>

#include <string>

// Messages between an agent and its worker: length-prefixed protobuf on a Unix stream socket.
namespace weft::wire {

// Where a worker finds the socket.
constexpr int kAgentFd = 3;

std::string frame(const google::protobuf::MessageLite& message);

// Takes one message off the front of `buffer`, if all of it is there.
bool unframe(std::string& buffer, google::protobuf::MessageLite& message);

}  // namespace weft::wire
