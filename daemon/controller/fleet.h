#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/channel/certificate.h"
#include "common/topology/hostlist.h"
#include "common/topology/topology.h"
#include "daemon/controller/store.h"
#include "daemon/runtime/event_loop.h"
#include "weft/v1/agent.pb.h"

namespace weft::controller {

class Batch;

// The controller's end of one agent's stream. Neither call blocks.
class Connection {
 public:
  virtual ~Connection() = default;
  virtual void send(v1::ControllerMessage message) = 0;
  virtual void close(const std::string& reason) = 0;
};

struct Node {
  std::string name;
  v1::StoredNode stored;
  v1::StoredReadings last;

  std::shared_ptr<Connection> connection;  // null while offline
  std::string host;                        // that it last connected from
  v1::Hello hello;
  Identity identity;
  v1::Occupancy occupancy;
  Instant free_since;   // when it last connected, or a job left it
  std::string trouble;  // why its latest routine probe was no evidence

  Batch* batch = nullptr;  // the one that is using it
  int sweeps = 0;          // those that run on it or wait for it

  const v1::Inventory& inventory() const { return stored.inventory(); }
  bool online() const { return connection != nullptr; }
  bool busy() const { return online() && !occupancy.reasons().empty(); }
  bool idle() const { return online() && !busy(); }
  std::vector<int> usable_gpus() const;
};

// Every node that has ever connected and was not forgotten, and how they are wired.
class Fleet {
 public:
  struct ByName {
    bool operator()(const std::string& a, const std::string& b) const { return natural_less(a, b); }
  };
  using Nodes = std::map<std::string, Node, ByName>;

  static constexpr size_t kMaxNodes = 100'000;

  Fleet(Store& store, std::filesystem::path topology_file);

  Nodes& nodes() { return nodes_; }
  const Nodes& nodes() const { return nodes_; }
  Node& add(const std::string& name);
  // Marks a change in `stored` for the next save(), so that many share one write.
  void touch(const Node& node) { unsaved_.insert(node.name); }
  void save();

  // A host list of nodes and switches; every node if it is empty. Throws if a name is unknown.
  std::vector<Node*> select(const std::string& hostlist);

  void pause(const std::string& hostlist, bool paused);
  void forget(const std::vector<Node*>& nodes);

  // The file's switches, and those that agents state for nodes that the file leaves out.
  Topology topology() const;
  // Throws, and keeps the old one, if the file is bad.
  void reload_topology();

 private:
  Store& store_;
  std::filesystem::path topology_file_;
  Topology file_topology_;
  Nodes nodes_;
  std::set<std::string> unsaved_;
  v1::StoredNode newcomer_;  // what a node starts as: paused while the whole fleet is
};

std::vector<std::string> names_of(const std::vector<Node*>& nodes);
std::string fold_names(const std::vector<Node*>& nodes);

}  // namespace weft::controller
