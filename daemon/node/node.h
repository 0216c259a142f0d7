#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/process.h"
#include "weft/v1/node.pb.h"

namespace weft::node {

struct Options {
  std::string name;
  std::filesystem::path run_dir = "/run/weft";
  std::vector<std::string> interfaces;
};

// The part of the node that one worker measures.
struct Path {
  std::vector<int> gpus;    // CUDA ordinals follow this order
  std::optional<int> rail;  // confines network traffic to that rail
  bool site_tuned = false;  // as a job would run, without Weft's isolation
};

// The right to run workers on an idle node. While it lives, the node is watched closely.
class Lease {
 public:
  virtual ~Lease() = default;

  // The whole environment of a worker whose private directory is `scratch`.
  virtual Environment environment(const Path& path, const std::filesystem::path& scratch) const = 0;
  // Starts a worker that a hold can find and kill. Null if the node has turned busy.
  virtual std::unique_ptr<Process> start(const Command& command) = 0;
  // What was seen of `path` since the lease began. Call it once its worker has ended.
  virtual v1::ProbeFacts facts(const Path& path, const std::filesystem::path& scratch) = 0;
};

// Knows the node's hardware and whether a job holds it. No call waits on a driver or a socket.
class Node {
 public:
  virtual ~Node() = default;

  // `changed` is called, from any thread, when the inventory or the occupancy has.
  static std::unique_ptr<Node> watch(const Options& options, std::function<void()> changed);

  // Nothing until the first look at the hardware is over.
  virtual std::optional<v1::Inventory> inventory() const = 0;
  // Holds are read afresh, so a worker that a hold killed is never taken for a crash.
  virtual v1::Occupancy occupancy() const = 0;
  // Looks at every source of occupancy now, then calls `ready` from any thread: with null if the
  // node is busy. A forced lease ignores all but holds that come after it.
  virtual void acquire(bool forced, std::function<void(std::shared_ptr<Lease>)> ready) = 0;
};

}  // namespace weft::node
