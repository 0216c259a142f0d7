#include "common/channel/channel.h"

#include <absl/synchronization/mutex.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <array>
#include <stdexcept>

#include "common/channel/certificate.h"
#include "common/channel/openssl.h"
#include "common/text.h"

namespace weft {
namespace {

// Pings find a frozen peer or a partition within half a minute. More would cost a controller of
// 10,000 agents a noticeable share of a core.
constexpr std::array<std::pair<const char*, int>, 7> kBothEnds{{
    {GRPC_ARG_KEEPALIVE_TIME_MS, 20'000},
    {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000},
    {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000},
    // Estimating the link's capacity would add a ping and its answer to every message.
    {GRPC_ARG_HTTP2_BDP_PROBE, 0},
    {GRPC_ARG_ENABLE_CHANNELZ, 0},
}};

// Without that estimate, this much can be under way to a client.
constexpr int kClientWindowBytes = 4 << 20;
// The controller keeps a buffer of this size for each connection.
constexpr int kServerRecordBytes = 4 << 10;

constexpr int kMaxBytesToController = 4 << 20;
constexpr int kMaxBytesFromController = 64 << 20;

// Until then a stranger's connection holds a descriptor. A fleet that reconnects all at once needs
// the time.
constexpr int kHandshakeLimitMs = 30'000;
constexpr int kCredentialsRefreshSeconds = 1;

// Debian builds Abseil with this debugging aid on. Its cost grows with the number of gRPC's
// mutexes, and so with that of connections.
void stop_tracking_locks() { absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore); }

}  // namespace

std::shared_ptr<grpc::ChannelCredentials> client_credentials(const Security& security) {
  if (security.insecure && !security.credentials.empty()) {
    throw std::invalid_argument("--insecure and --credentials exclude each other");
  }
  if (security.insecure) return grpc::InsecureChannelCredentials();
  if (security.credentials.empty()) {
    throw std::invalid_argument(
        "pass --credentials with a file from the controller's credentials folder, or --insecure "
        "if the controller runs that way");
  }
  const Credentials own = read_credentials(security.credentials);
  if (own.expires_at < static_cast<double>(std::time(nullptr))) {
    throw std::invalid_argument(security.credentials + " expired at " +
                                format_time(own.expires_at));
  }
  return grpc::SslCredentials({own.roots, own.key, own.chain});
}

std::shared_ptr<grpc::Channel> dial(const Address& controller,
                                    const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
  stop_tracking_locks();
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kBothEnds) arguments.SetInt(name, value);
  // Proxy variables in the environment must not divert cluster traffic.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A new channel must not inherit the back-off of an earlier one: callers pace themselves.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kClientWindowBytes);
  arguments.SetMaxReceiveMessageSize(kMaxBytesFromController);
  // The controller proves its role, not its address, which sites change and cannot foresee.
  arguments.SetSslTargetNameOverride(kControllerIdentity);
  return grpc::CreateCustomChannel("dns:///" + controller.to_string(), credentials, arguments);
}

std::shared_ptr<grpc::ServerCredentials> configure_server(grpc::ServerBuilder& builder,
                                                          const std::string& credentials_file) {
  stop_tracking_locks();
  for (const auto& [name, value] : kBothEnds) builder.AddChannelArgument(name, value);
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeLimitMs);
  builder.AddChannelArgument(GRPC_ARG_TSI_MAX_FRAME_SIZE, kServerRecordBytes);
  builder.SetMaxReceiveMessageSize(kMaxBytesToController);
  if (credentials_file.empty()) return grpc::InsecureServerCredentials();
  openssl::release_idle_buffers();
  // Each reader takes the blocks that it wants from the one file.
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          credentials_file, credentials_file, credentials_file, kCredentialsRefreshSeconds));
  options.watch_root_certs();
  options.watch_identity_key_cert_pairs();
  options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  return grpc::experimental::TlsServerCredentials(options);
}

}  // namespace weft
