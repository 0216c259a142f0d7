#pragma once

#include <memory>

#include "daemon/controller/core.h"

namespace weft::controller {

// One agent's conversation, from its hello to the end of its stream.
class AgentSession {
 public:
  AgentSession(Core& core, Identity identity, std::string host)
      : core_(core), identity_(std::move(identity)), host_(std::move(host)) {}

  // Throws std::invalid_argument, with a reason for the agent, to end the stream.
  void receive(const std::shared_ptr<Connection>& connection, v1::AgentMessage message);
  void end(const Connection* connection);

 private:
  void admit(const std::shared_ptr<Connection>& connection, const v1::Hello& hello);
  void update(Node& node, const v1::AgentMessage& message);
  // Null once another stream has taken over.
  Node* node_of(const Connection* connection);

  Core& core_;
  Identity identity_;
  std::string host_;
  std::string name_;
};

}  // namespace weft::controller
