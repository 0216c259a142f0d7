#pragma once

#include <memory>

namespace grpc {
class Service;
}

namespace weft::controller {

class Core;

// Both hand their calls to the core's loop.
std::unique_ptr<grpc::Service> make_agent_service(Core& core);
std::unique_ptr<grpc::Service> make_operator_service(Core& core);

}  // namespace weft::controller
