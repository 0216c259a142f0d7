#include "daemon/controller/controller.h"

#include <absl/cleanup/cleanup.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server_builder.h>
#include <spdlog/spdlog.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "common/channel/channel.h"
#include "daemon/controller/core.h"
#include "daemon/controller/fleet_metrics.h"
#include "daemon/controller/services.h"

namespace weft::controller {
namespace {

// At once; each takes a thread.
constexpr int kMaxOperatorCalls = 256;

void reload_topology(Core& core) {
  try {
    core.fleet.reload_topology();
    core.assessor.note_topology();
    core.rounds.reconsider_soon();
    spdlog::info("reloaded the topology");
  } catch (const std::exception& error) {
    spdlog::error("keeping the old topology: {}", error.what());
  }
}

// Taking 10,000 connections apart takes gRPC ten seconds, and the kernel a fraction of one.
[[noreturn]] void leave() {
#ifdef __SANITIZE_ADDRESS__
  __lsan_do_leak_check();
#endif
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace

void validate(const Options& options) {
  Address::parse(options.listen, kControllerPort);
  Address::parse(options.metrics, kControllerMetricsPort);
  if (!options.topology.empty()) read_topology(options.topology);
  if (options.security.insecure) {
    client_credentials(options.security);
    return;
  }
  const access::Keyring keyring(options.data_dir, options.security.credentials);
  if (!keyring.is_new()) read_credentials(keyring.controller_file());
}

void run(const Options& options) {
  validate(options);
  EventLoop loop;
  Core core(loop, options);
  loop.on_hangup([&] { reload_topology(core); });

  const auto agents = make_agent_service(core);
  const auto operators = make_operator_service(core);
  grpc::EnableDefaultHealthCheckService(true);
  grpc::ServerBuilder builder;
  builder.RegisterService(agents.get()).RegisterService(operators.get());
  builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(kMaxOperatorCalls));
  const auto acceptor = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      configure_server(builder, core.gatekeeper.credentials_file()));
  const auto server = builder.BuildAndStart();
  if (!server) throw std::runtime_error("cannot start the gRPC server");
  const absl::Cleanup shutdown = [&] {
    loop.stop();
    server->Shutdown(std::chrono::system_clock::now());
  };
  const std::jthread accepting = core.listener.start([&](int fd) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection;
    connection.fd = fd;
    acceptor->HandleNewConnection(&connection);
  });

  const MetricsServer metrics(
      loop, Address::parse(options.metrics, kControllerMetricsPort),
      [&](Scrape& scrape) { collect_fleet(scrape, core); },
      [&](const std::string& own_host) { return list_agents(core.fleet, own_host); });
  if (options.security.insecure) spdlog::warn("--insecure: anyone who can connect is an operator");
  spdlog::info("controller listens on port {} and serves metrics on port {}", core.listener.port(),
               metrics.port());
  loop.run();
  core.store.close();
  leave();
}

}  // namespace weft::controller
