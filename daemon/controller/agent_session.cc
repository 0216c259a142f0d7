#include "daemon/controller/agent_session.h"

#include <google/protobuf/util/message_differencer.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "common/node_name.h"
#include "common/options.h"
#include "common/text.h"

namespace weft::controller {
namespace {

constexpr std::uint32_t kMaxPartsPerNode = 64;
constexpr size_t kMaxInventoryBytes = 64 << 10;

void validate_inventory(const v1::Inventory& inventory) {
  const auto fits = [](const auto& parts) {
    std::set<std::uint32_t> seen;
    return std::ranges::all_of(parts, [&](const auto& part) {
      return part.index() < kMaxPartsPerNode && seen.insert(part.index()).second;
    });
  };
  if (!fits(inventory.gpus()) || !fits(inventory.rails()) ||
      inventory.ByteSizeLong() > kMaxInventoryBytes) {
    throw std::invalid_argument(fmt::format(
        "a node may have {} GPUs and as many rails, in an inventory of 64 KiB", kMaxPartsPerNode));
  }
}

void validate_hello(const v1::AgentMessage& message) {
  const v1::Hello& hello = message.hello();
  if (hello.protocol() != v1::PROTOCOL_CURRENT) {
    throw std::invalid_argument(fmt::format(
        "the agent (Weft {:.20}) speaks protocol {} and the controller (Weft {}) protocol {}; "
        "upgrade the older one",
        printable(hello.version()), hello.protocol(), version(), +v1::PROTOCOL_CURRENT));
  }
  validate_name("node", hello.node());
  if (!hello.switch_name().empty()) validate_name("switch", hello.switch_name());
  validate_inventory(message.inventory());
}

void disconnect(Node& node, const std::string& reason) {
  node.connection = nullptr;
  if (node.batch != nullptr) node.batch->lose(node, reason);
}

}  // namespace

void AgentSession::receive(const std::shared_ptr<Connection>& connection,
                           v1::AgentMessage message) {
  if (name_.empty()) {
    validate_hello(message);
    admit(connection, message.hello());
  }
  Node* node = node_of(connection.get());
  if (node == nullptr) return;
  update(*node, message);
  if (node->batch != nullptr) node->batch->receive(*node, std::move(message));
}

void AgentSession::admit(const std::shared_ptr<Connection>& connection, const v1::Hello& hello) {
  if (identity_.name != kAnyNode && identity_.name != hello.node()) {
    throw std::invalid_argument(fmt::format("these credentials are bound to the node {}, not {}",
                                            printable(identity_.name), hello.node()));
  }
  Node& node = core_.fleet.add(hello.node());
  if (node.online()) {
    if (node.hello.instance() != hello.instance()) {
      throw std::invalid_argument(
          fmt::format("another agent is connected as {}; give each its own --node", hello.node()));
    }
    node.connection->close("it has connected again");
    disconnect(node, "its agent connected again");
  }
  name_ = hello.node();
  node.connection = connection;
  node.host = host_;
  node.hello = hello;
  node.identity = identity_;
  node.free_since = steady_now();
  if (node.stored.switch_name() != hello.switch_name()) {
    node.stored.set_switch_name(hello.switch_name());
    core_.fleet.touch(node);
    core_.assessor.note_topology();
  }
  v1::ControllerMessage welcome;
  welcome.set_welcome(true);
  connection->send(std::move(welcome));
  core_.rounds.make_due(node);
  core_.board.post(node);
  spdlog::info("{} has connected", name_);
}

void AgentSession::update(Node& node, const v1::AgentMessage& message) {
  if (!message.has_inventory() && !message.has_occupancy()) return;
  if (message.has_inventory() &&
      !google::protobuf::util::MessageDifferencer::Equals(message.inventory(), node.inventory())) {
    validate_inventory(message.inventory());
    *node.stored.mutable_inventory() = message.inventory();
    core_.fleet.touch(node);
    core_.assessor.note_node(node);
    core_.rounds.make_due(node);
  }
  if (message.has_occupancy()) {
    if (!node.idle()) node.free_since = steady_now();
    node.occupancy = message.occupancy();
    core_.board.post(node);
  }
  core_.rounds.reconsider_soon();
}

void AgentSession::end(const Connection* connection) {
  Node* node = node_of(connection);
  if (node == nullptr) return;
  spdlog::warn("{} has disconnected", name_);
  disconnect(*node, "its agent disconnected");
  core_.board.post(*node);
}

Node* AgentSession::node_of(const Connection* connection) {
  const auto found = core_.fleet.nodes().find(name_);
  if (found == core_.fleet.nodes().end()) return nullptr;
  return found->second.connection.get() == connection ? &found->second : nullptr;
}

}  // namespace weft::controller
