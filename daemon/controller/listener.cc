#include "daemon/controller/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

namespace weft::controller {
namespace {

// For the store, the credentials, the topology and scrapes.
constexpr rlim_t kSpareDescriptors = 32;
constexpr Seconds kAcceptPause{0.02};
constexpr size_t kMostHandshakes = 256;
// After this, a connection that has made no call no longer keeps others waiting.
constexpr Seconds kHandshakeTurn{2};
// Half of the time that a caller gives a connection.
constexpr std::uint32_t kLongestWaitMs = 10'000;
constexpr int kStopCheckMs = 200;
constexpr int kOn = 1;

rlimit descriptor_limit() {
  rlimit limit{};
  checked(getrlimit(RLIMIT_NOFILE, &limit), "cannot read the descriptor limit");
  return limit;
}

UniqueFd listen_on(const Address& address) {
  const std::string what = "cannot listen on " + address.to_string();
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int problem =
      getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (problem != 0) throw std::runtime_error(what + ": " + gai_strerror(problem));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  // A name with both kinds of address is most often dialled by its IPv4 one.
  for (addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    if (entry->ai_family == AF_INET && found->ai_family != AF_INET) found = entry;
  }
  UniqueFd fd(
      checked(socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), what));
  setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  checked(bind(fd.get(), found->ai_addr, found->ai_addrlen), what);
  checked(listen(fd.get(), SOMAXCONN), what);
  return fd;
}

// A turn spent on such a caller is lost, and makes those behind it wait until they give up too.
bool is_giving_up(const UniqueFd& connection) {
  tcp_info state{};
  socklen_t size = sizeof state;
  return getsockopt(connection.get(), IPPROTO_TCP, TCP_INFO, &state, &size) != 0 ||
         state.tcpi_state != TCP_ESTABLISHED || state.tcpi_last_data_recv > kLongestWaitMs;
}

}  // namespace

Listener::Listener(const Address& address) : socket_(listen_on(address)) {
  // Each agent takes a descriptor, and the usual soft limit is 1,024.
  rlimit limit = descriptor_limit();
  limit.rlim_cur = limit.rlim_max;
  checked(setrlimit(RLIMIT_NOFILE, &limit), "cannot raise the descriptor limit");

  sockaddr_in6 bound{};  // the port is in the same place for IPv4
  socklen_t size = sizeof bound;
  checked(getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&bound), &size), "getsockname");
  port_ = ntohs(bound.sin6_port);
}

std::jthread Listener::start(std::function<void(int)> take) {
  return std::jthread([this, take = std::move(take)](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (UniqueFd connection = next()) take(connection.release());
    }
  });
}

// Empty if there is none to take for now.
UniqueFd Listener::next() {
  pollfd callers{socket_.get(), POLLIN};
  if (poll(&callers, 1, kStopCheckMs) == 0) {
    crowded_ = false;
    return {};
  }
  UniqueFd connection(
      has_room() ? accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC) : -1);
  if (!connection) {
    crowded_ = true;
    std::this_thread::sleep_for(kAcceptPause);
    return {};
  }
  if (!can_spare(connection) || (crowded_ && is_giving_up(connection))) return {};
  setsockopt(connection.get(), IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  handshakes_.push_back(steady_now());
  return connection;
}

bool Listener::has_room() {
  for (size_t calls = calls_.exchange(0); calls > 0 && !handshakes_.empty(); --calls) {
    handshakes_.pop_front();
  }
  while (!handshakes_.empty() && steady_now() - handshakes_.front() > kHandshakeTurn) {
    handshakes_.pop_front();
  }
  return handshakes_.size() < kMostHandshakes;
}

bool Listener::can_spare(const UniqueFd& connection) {
  const rlim_t limit = descriptor_limit().rlim_cur;
  // The kernel hands out the lowest free number, so this is also how many are in use.
  const bool refuse = connection.get() + kSpareDescriptors >= limit;
  if (refuse && !refusing_)
    spdlog::error("refusing connections: the limit is {} descriptors", limit);
  refusing_ = refuse;
  return !refuse;
}

}  // namespace weft::controller
