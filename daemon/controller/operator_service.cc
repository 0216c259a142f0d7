#include <spdlog/spdlog.h>

#include "common/text.h"
#include "common/topology_message.h"
#include "daemon/controller/core.h"
#include "daemon/controller/feed.h"
#include "daemon/controller/peer.h"
#include "daemon/controller/services.h"
#include "weft/v1/services.grpc.pb.h"

namespace weft::controller {
namespace {

using grpc::ServerContext;

// Writes events until the last one, or until the client has gone.
template <typename Event, typename IsLast>
void relay(Feed<Event>& feed, ServerContext& context, grpc::ServerWriter<Event>& client,
           IsLast is_last) {
  constexpr std::chrono::milliseconds kCancelPoll{50};
  while (!context.IsCancelled()) {
    const std::optional<Event> event = feed.pop(kCancelPoll);
    if (event && (!client.Write(*event) || is_last(*event))) return;
  }
}

// Operators are few, so each call has a thread, and a slow client holds up only its own.
class OperatorService final : public v1::Operator::Service {
 public:
  explicit OperatorService(Core& core) : core_(core) {}

  grpc::Status Status(ServerContext* context, const v1::StatusRequest* request,
                      v1::StatusReply* reply) override {
    return view(*context, [&] {
      *reply = core_.status(core_.fleet.select(request->nodes()), request->evidence());
    });
  }

  grpc::Status Check(ServerContext* context, const v1::CheckRequest* request,
                     grpc::ServerWriter<v1::CheckEvent>* client) override {
    const auto feed = std::make_shared<Feed<v1::CheckEvent>>();
    const auto check = std::make_shared<Rounds::Check>();
    check->on_progress = [feed](const std::string& text) {
      v1::CheckEvent event;
      event.set_progress(text);
      feed->push(std::move(event));
    };
    check->on_settled = [this, feed, &names = check->nodes] {
      std::vector<Node*> nodes = core_.fleet.select("");
      std::erase_if(nodes, [&](const Node* node) { return !names.contains(node->name); });
      v1::CheckEvent event;
      *event.mutable_verdict() = core_.status(nodes, false);
      feed->push(std::move(event));
    };
    grpc::Status status = operate(*context, "check", *request, [&] {
      for (const Node* node : core_.fleet.select(request->nodes())) {
        // Nodes under maintenance are probed only when they are asked for by name.
        if (!node->stored.paused() || !request->nodes().empty()) check->nodes.insert(node->name);
      }
      core_.rounds.start_check(check);
    });
    if (status.ok()) relay(*feed, *context, *client, std::mem_fn(&v1::CheckEvent::has_verdict));
    return status;
  }

  grpc::Status Sweep(ServerContext* context, const v1::SweepRequest* request,
                     grpc::ServerWriter<v1::RunEvent>* client) override {
    const auto feed = std::make_shared<Feed<v1::RunEvent>>();
    std::uint64_t id = 0;
    grpc::Status status = operate(*context, "sweep", *request, [&] {
      id = core_.sweeps.submit(*request,
                               [feed](v1::RunEvent event) { feed->push(std::move(event)); });
    });
    if (!status.ok()) return status;
    relay(*feed, *context, *client,
          [](const v1::RunEvent& event) { return event.run().ended() > 0; });
    core_.loop.post([this, id] { core_.sweeps.cancel(id); });
    return status;
  }

  grpc::Status Baseline(ServerContext* context, const v1::BaselineRequest* request,
                        v1::BaselineReply* reply) override {
    const auto work = [&] {
      if (request->accept()) {
        core_.assessor.accept_baseline();
        for (const auto& [name, node] : core_.fleet.nodes()) core_.rounds.make_due(node);
      }
      const auto expectations = core_.assessor.diagnoser().expectations();
      reply->mutable_expectations()->Add(expectations.begin(), expectations.end());
    };
    return request->accept() ? operate(*context, "baseline", *request, work) : view(*context, work);
  }

  grpc::Status Pause(ServerContext* context, const v1::PauseRequest* request,
                     v1::NodesReply* reply) override {
    return operate(*context, request->paused() ? "pause" : "resume", *request, [&] {
      core_.fleet.pause(request->nodes(), request->paused());
      const std::vector<Node*> nodes = core_.fleet.select(request->nodes());
      for (Node* node : nodes) {
        if (request->paused()) {
          core_.rounds.withdraw(*node);
        } else {
          core_.rounds.make_due(*node);
        }
      }
      reply->set_nodes(fold_names(nodes));
    });
  }

  grpc::Status Forget(ServerContext* context, const v1::ForgetRequest* request,
                      v1::NodesReply* reply) override {
    return operate(*context, "forget", *request, [&] {
      if (request->nodes().empty()) throw std::invalid_argument("name the nodes to forget");
      const std::vector<Node*> nodes = core_.fleet.select(request->nodes());
      reply->set_nodes(fold_names(nodes));
      core_.fleet.forget(nodes);
      for (const auto& name : expand_hostlist(reply->nodes())) core_.assessor.forget(name);
      core_.assessor.refresh();
    });
  }

  grpc::Status Topology(ServerContext* context, const v1::TopologyRequest* /*request*/,
                        v1::TopologyReply* reply) override {
    return view(*context, [&] { *reply = to_message(core_.fleet.topology()); });
  }

 private:
  // Every call reaches the core through one of these two.
  grpc::Status view(const ServerContext& context, const std::function<void()>& work) {
    return as_status([&] {
      core_.gatekeeper.admit(peer_certificate(context), Role::kViewer);
      core_.loop.call(work);
    });
  }

  grpc::Status operate(const ServerContext& context, const char* action,
                       const google::protobuf::Message& request,
                       const std::function<void()>& work) {
    return as_status([&] {
      const Identity who = core_.gatekeeper.admit(peer_certificate(context), Role::kOperator);
      spdlog::info("operator '{}' (key {}, from {}) asks for: {} {:.1000}", printable(who.name),
                   who.fingerprint.empty() ? "none" : who.fingerprint, context.peer(), action,
                   request.ShortDebugString());
      core_.loop.call(work);
    });
  }

  static grpc::Status as_status(const std::function<void()>& work) {
    try {
      work();
      return grpc::Status::OK;
    } catch (const access::Denied& error) {
      return {grpc::StatusCode::PERMISSION_DENIED, error.what()};
    } catch (const std::invalid_argument& error) {
      return {grpc::StatusCode::INVALID_ARGUMENT, error.what()};
    } catch (const std::exception& error) {
      return {grpc::StatusCode::INTERNAL, error.what()};
    }
  }

  Core& core_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_operator_service(Core& core) {
  return std::make_unique<OperatorService>(core);
}

}  // namespace weft::controller
