// Lets the Python tests drive the real node library. `serve` takes one command a line and prints
// one line of JSON for each.

#include <fmt/core.h>
#include <google/protobuf/util/json_util.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <atomic>
#include <future>
#include <iostream>

#include "common/options.h"
#include "daemon/node/files.h"
#include "daemon/node/flags.h"
#include "daemon/node/hold.h"
#include "daemon/node/node.h"

namespace weft::node {
namespace {

using Words = std::vector<std::string>;

std::string json(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions style;
  style.always_print_primitive_fields = true;
  style.preserve_proto_field_names = true;
  std::string text;
  std::ignore = google::protobuf::util::MessageToJsonString(message, &text, style);
  return text;
}

std::string json(bool value) { return value ? "true" : "false"; }

class Session {
 public:
  explicit Session(const Options& options)
      : scratch_(options.run_dir), node_(Node::watch(options, [this] { ++changes_; })) {}

  std::string run(const Words& words) {
    const std::string& verb = words.at(0);
    if (verb == "inventory") return node_->inventory() ? json(*node_->inventory()) : "null";
    if (verb == "occupancy") return json(node_->occupancy());
    if (verb == "changes") return std::to_string(changes_);
    if (verb == "acquire") return json(acquire(words.size() > 1));
    if (verb == "revoked") return json(lease_->revoked());
    if (verb == "facts") return json(lease_->facts(path_, scratch_));
    if (verb == "start") return start({words.begin() + 1, words.end()});
    if (verb == "path") choose_path(words);
    if (verb == "end") end();
    return "null";
  }

 private:
  bool acquire(bool forced) {
    auto ready = std::make_shared<std::promise<std::shared_ptr<Lease>>>();
    node_->acquire(forced,
                   [ready](const std::shared_ptr<Lease>& lease) { ready->set_value(lease); });
    lease_ = ready->get_future().get();
    return lease_ != nullptr;
  }

  // path [gpu=N]... [rail=N] [tuned]
  void choose_path(const Words& words) {
    path_ = {};
    for (const auto& word : words) {
      const auto [name, value] = split_setting(word);
      if (name == "gpu") path_.gpus.push_back(std::stoi(value));
      if (name == "rail") path_.rail = std::stoi(value);
      path_.site_tuned |= name == "tuned";
    }
  }

  std::string start(const Words& arguments) {
    auto worker = lease_->start({arguments, lease_->environment(path_, scratch_)});
    return worker ? std::to_string(workers_.emplace_back(std::move(worker))->pid()) : "null";
  }

  void end() {
    workers_.clear();
    lease_.reset();
  }

  std::filesystem::path scratch_;
  std::atomic<int> changes_ = 0;
  std::unique_ptr<Node> node_;
  std::shared_ptr<Lease> lease_;
  Path path_;
  std::vector<std::unique_ptr<Process>> workers_;
};

int drive(int argc, char** argv) {
  CLI::App app;
  Options options;
  std::string verb, name;
  Words command;
  add_flags(app, options);
  app.add_option("verb", verb)->required();
  app.add_option("name", name);
  app.add_option("command", command);
  if (!parse_options(app, argc, argv)) return 0;
  if (verb == "hold") return hold(options.run_dir, name, command);
  if (verb == "release") release(options.run_dir, name);
  if (verb == "inventory") fmt::print("{}", json(take_inventory(options)));
  if (verb == "render") fmt::print("{}", render(take_inventory(options)));
  if (verb != "serve") return 0;
  Session session(options);
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << session.run(split(line, "\t")) << '\n' << std::flush;
    } catch (const std::exception& error) {
      std::cout << std::quoted(error.what()) << '\n' << std::flush;
    }
  }
  return 0;
}

}  // namespace
}  // namespace weft::node

int main(int argc, char** argv) {
  try {
    return weft::node::drive(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return weft::kExitUnknown;
  }
}
