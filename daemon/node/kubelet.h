#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace grpc {
class Channel;
}

namespace weft::node {

class Kubelet {
 public:
  // An empty path switches it off.
  explicit Kubelet(std::filesystem::path socket) : socket_(std::move(socket)) {}

  // Why the kubelet makes the node busy. Waits for at most a second.
  std::vector<std::string> reasons();

 private:
  bool present() const;

  std::filesystem::path socket_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace weft::node
