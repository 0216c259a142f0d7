#include <spdlog/spdlog.h>

#include <thread>

#include "common/text.h"
#include "common/topology_message.h"
#include "daemon/controller/core.h"
#include "daemon/controller/feed.h"
#include "daemon/controller/history.h"
#include "daemon/controller/peer.h"
#include "daemon/controller/services.h"
#include "weft/v1/services.grpc.pb.h"

namespace weft::controller {
namespace {

using grpc::ServerContext;

// Writes events until the verdict, or until the client has gone.
void relay(Feed<v1::CheckEvent>& feed, const ServerContext& context,
           grpc::ServerWriter<v1::CheckEvent>& client) {
  constexpr std::chrono::milliseconds kCancelPoll{50};
  while (!context.IsCancelled()) {
    const std::optional<v1::CheckEvent> event = feed.pop(kCancelPoll);
    if (event && (!client.Write(*event) || event->has_verdict())) return;
  }
}

// Operators are few, so each call has a thread, and a slow client holds up only its own.
class OperatorService final : public v1::Operator::Service {
 public:
  explicit OperatorService(Core& core) : core_(core) {}

  grpc::Status Status(ServerContext* context, const v1::StatusRequest* request,
                      v1::StatusReply* reply) override {
    return view_aside(*context, [&] {
      const bool is_whole = request->nodes().empty();
      std::vector<std::string> names;
      if (!is_whole)
        core_.loop.call([&] { names = names_of(core_.fleet.select(request->nodes())); });
      core_.status(is_whole ? nullptr : &names, request->evidence(), *reply);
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
      std::vector<std::string> sorted(names.begin(), names.end());
      sort_names(sorted);
      v1::CheckEvent event;
      core_.status(&sorted, false, *event.mutable_verdict());
      feed->push(std::move(event));
    };
    grpc::Status status = operate(*context, "check", *request, [&] {
      const std::vector<Node*> nodes = core_.fleet.select(request->nodes());
      for (const Node* node : nodes) {
        // Nodes under maintenance are probed only when they are asked for by name.
        if (!node->stored.paused() || !request->nodes().empty()) check->nodes.insert(node->name);
      }
      // What is known of busy nodes need not wait for a round on others.
      if (std::ranges::none_of(nodes, &Node::idle)) return check->on_settled();
      core_.rounds.start_check(check);
    });
    if (status.ok()) relay(*feed, *context, *client);
    return status;
  }

  grpc::Status Sweep(ServerContext* context, const v1::SweepRequest* request,
                     grpc::ServerWriter<v1::RunEvent>* client) override {
    std::uint64_t id = 0;
    grpc::Status status =
        operate(*context, "sweep", *request, [&] { id = core_.sweeps.submit(*request); });
    if (!status.ok()) return status;
    if (request->detached()) return replay(id, Reach::kHead, *context, *client);
    status = replay(id, Reach::kEnd, *context, *client);
    core_.loop.post([this, id] { core_.sweeps.cancel(id); });
    return status;
  }

  grpc::Status Plan(ServerContext* context, const v1::SweepRequest* request,
                    v1::SweepPlan* reply) override {
    return view(*context, [&] { *reply = core_.sweeps.plan(*request); });
  }

  grpc::Status Show(ServerContext* context, const v1::RunRequest* request,
                    grpc::ServerWriter<v1::RunEvent>* client) override {
    std::uint64_t id = 0;
    grpc::Status status = view(*context, [&] { id = core_.archive.run(request->id()).id(); });
    if (!status.ok()) return status;
    return replay(id, request->follow() ? Reach::kEnd : Reach::kPresent, *context, *client);
  }

  grpc::Status Cancel(ServerContext* context, const v1::RunRequest* request,
                      v1::Run* reply) override {
    return operate(*context, "cancel", *request, [&] {
      const std::vector<std::uint64_t> active = core_.sweeps.active();
      if (request->id() == 0 && active.size() != 1) {
        throw std::invalid_argument(
            active.empty() ? "no sweep is running or waiting"
                           : fmt::format("name one of these runs: {}", fmt::join(active, ", ")));
      }
      *reply = current(request->id() == 0 ? active.front() : request->id());
      core_.sweeps.cancel(reply->id());
    });
  }

  grpc::Status History(ServerContext* context, const v1::HistoryRequest* request,
                       v1::HistoryReply* reply) override {
    return view_aside(*context, [&] { *reply = search_history(core_, *request); });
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
        core_.board.post(*node);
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
  enum class Reach : std::uint8_t { kHead, kPresent, kEnd };

  v1::Run current(std::uint64_t id) const {
    return core_.sweeps.as_it_stands(core_.archive.run(id));
  }

  // Sends a run's record from the archive, one event at a time and only as fast as it is read.
  grpc::Status replay(std::uint64_t id, Reach reach, const ServerContext& context,
                      grpc::ServerWriter<v1::RunEvent>& client) {
    constexpr std::chrono::milliseconds kPoll{10};
    return as_status([&] {
      std::optional<v1::RunEvent> event(std::in_place);
      core_.loop.call([&] { *event->mutable_run() = current(id); });
      bool is_last = reach == Reach::kHead;
      std::int64_t position = 0;
      while (!context.IsCancelled() && (!event || client.Write(*event)) && !is_last) {
        if (!event) std::this_thread::sleep_for(kPoll);
        core_.loop.call([&] {
          event = core_.archive.event_after(id, position);
          if (event) return;
          is_last = reach == Reach::kPresent || std::ranges::count(core_.sweeps.active(), id) == 0;
          if (is_last) *event.emplace().mutable_run() = current(id);
        });
      }
    });
  }

  // Every call reaches the core through one of these three. This one stays on the call's thread.
  grpc::Status view_aside(const ServerContext& context, const std::function<void()>& work) {
    return as_status([&] {
      core_.admit(peer_certificate(context), Role::kViewer);
      work();
    });
  }

  grpc::Status view(const ServerContext& context, const std::function<void()>& work) {
    return view_aside(context, [&] { core_.loop.call(work); });
  }

  grpc::Status operate(const ServerContext& context, const char* action,
                       const google::protobuf::Message& request,
                       const std::function<void()>& work) {
    return as_status([&] {
      const Identity who = core_.admit(peer_certificate(context), Role::kOperator);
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
