#include "daemon/node/kubelet.h"

#include <absl/strings/match.h>
#include <fmt/core.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>

#include "common/text.h"
#include "daemon/node/files.h"
#include "daemon/node/kubelet.pb.h"
#include "daemon/node/options.h"

namespace weft::node {
namespace {

bool names_gpu(const std::string& name) {
  return absl::StrContains(name, "gpu") || absl::StrContains(name, "/mig-");
}

// Sites rename the resource, but its ids stay UUIDs.
bool is_gpu_id(const std::string& id) { return id.starts_with("GPU-") || id.starts_with("MIG-"); }

bool has_gpu(const kubelet::Container& container) {
  for (const auto& devices : container.devices()) {
    if (names_gpu(devices.resource()) || std::ranges::any_of(devices.ids(), is_gpu_id)) return true;
  }
  for (const auto& claim : container.claims()) {
    for (const auto& device : claim.devices()) {
      if (names_gpu(device.driver()) ||
          std::ranges::any_of(device.cdi_devices(), names_gpu, &kubelet::CdiDevice::name)) {
        return true;
      }
    }
  }
  return false;
}

grpc::Status list_pods(const std::shared_ptr<grpc::Channel>& channel, kubelet::Response& response) {
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(1));
  grpc::TemplatedGenericStub<kubelet::Request, kubelet::Response> stub(channel);
  const auto call = stub.PrepareUnaryCall(&context, "/v1.PodResourcesLister/List", {}, &queue);
  grpc::Status status;
  call->StartCall();
  call->Finish(&response, &status, &status);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  return status;
}

}  // namespace

// The directory stays while a restarting kubelet has no socket.
bool Kubelet::present() const {
  if (socket_ != kDefaultKubeletSocket) return !socket_.empty();
  return is_there(socket_.parent_path()) || errno == EACCES;
}

std::vector<std::string> Kubelet::reasons() {
  if (!present()) return {};
  if (!channel_) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    channel_ = grpc::CreateCustomChannel("unix:" + socket_.string(),
                                         grpc::InsecureChannelCredentials(), arguments);
  }
  kubelet::Response response;
  if (const grpc::Status status = list_pods(channel_, response); !status.ok()) {
    channel_.reset();  // a new one connects at once, where this one would back off
    return {fmt::format("the kubelet cannot be asked at {}: {}", socket_.string(),
                        printable(status.error_message()))};
  }
  std::vector<std::string> reasons;
  for (const auto& pod : response.pods()) {
    if (std::ranges::any_of(pod.containers(), has_gpu)) {
      reasons.push_back(printable(fmt::format("pod {}/{} has a GPU", pod.space(), pod.name())));
    }
  }
  std::sort(reasons.begin(), reasons.end());
  return reasons;
}

}  // namespace weft::node
