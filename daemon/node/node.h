#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/process.h"
#include "daemon/node/options.h"
#include "daemon/node/port_errors.h"
#include "weft/v1/node.pb.h"

namespace weft::node {

// The part of the node that one worker measures.
struct Path {
  std::vector<int> gpus;    // CUDA ordinals follow this order
  std::optional<int> rail;  // confines network traffic to that rail
  bool site_tuned = false;  // as a job would run, without Weft's isolation
};

// The right to run workers on an idle node. While it lives, the node is watched closely. Its
// workers are killed when it is revoked or destroyed.
class Lease {
 public:
  virtual ~Lease() = default;

  // The whole environment of a worker whose private directory is `scratch`. Throws if the node
  // has no such path.
  virtual Environment environment(const Path& path, const std::filesystem::path& scratch) const = 0;
  // Starts a worker that a hold can find and kill. Null if the node has turned busy. The worker
  // gets one more descriptor, above those of `command`, and must leave it open.
  virtual std::unique_ptr<Process> start(const Command& command) = 0;
  // True for good once a hold or a job has come, and already when a worker dies of it.
  virtual bool revoked() const = 0;
  // What was seen of `path` since the lease began. Call it once its worker has ended.
  virtual v1::ProbeFacts facts(const Path& path, const std::filesystem::path& scratch) = 0;
};

// Knows the node's hardware and whether a job holds it. No call waits on a driver or a socket.
class Node {
 public:
  virtual ~Node() = default;

  // `changed` is called, from any thread, when the inventory or the occupancy has, or a lease is
  // revoked. Throws if another agent has the run directory.
  static std::unique_ptr<Node> watch(const Options& options, std::function<void()> changed);

  // Nothing until the first look at the hardware is over.
  virtual std::optional<v1::Inventory> inventory() const = 0;
  virtual std::vector<PortErrors> port_errors() const = 0;
  // Holds are read afresh, so a worker that a hold killed is never taken for a crash.
  virtual v1::Occupancy occupancy() const = 0;
  // Looks at every source of occupancy now, then calls `ready` from any thread: with null if the
  // node is busy. A forced lease ignores all but holds that come after it, and a stuck worker.
  virtual void acquire(bool forced, std::function<void(std::shared_ptr<Lease>)> ready) = 0;
};

// One look at the hardware, which writes nothing and works beside a running agent.
v1::Inventory take_inventory(const Options& options);

}  // namespace weft::node
