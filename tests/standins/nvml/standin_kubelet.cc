// A test double for the kubelet: standin-kubelet SOCKET FILE answers each PodResources List call
// with the bytes that FILE holds at that moment.

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "tests/standins/nvml/standin_files.h"

namespace {

class Reply : public grpc::ServerGenericBidiReactor {
 public:
  explicit Reply(const std::string& bytes) {
    const grpc::Slice slice(bytes);
    buffer_ = grpc::ByteBuffer(&slice, 1);
    StartWriteAndFinish(&buffer_, {}, grpc::Status::OK);
  }
  void OnDone() override { delete this; }

 private:
  grpc::ByteBuffer buffer_;
};

class Lister : public grpc::CallbackGenericService {
 public:
  explicit Lister(std::string file) : file_(std::move(file)) {}

  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* call) override {
    if (call->method() != "/v1.PodResourcesLister/List") {
      return CallbackGenericService::CreateReactor(call);
    }
    return new Reply(weft::standin::contents(file_));
  }

 private:
  std::string file_;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return EXIT_FAILURE;
  Lister lister(argv[2]);
  grpc::ServerBuilder builder;
  builder.AddListeningPort(std::string("unix:") + argv[1], grpc::InsecureServerCredentials());
  builder.RegisterCallbackGenericService(&lister);
  const auto server = builder.BuildAndStart();
  if (!server) return EXIT_FAILURE;
  server->Wait();
}
