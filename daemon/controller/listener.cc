#include "daemon/controller/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

namespace weft::controller {
namespace {

// For the store, the credentials, the topology and scrapes.
constexpr rlim_t kSpareDescriptors = 32;
constexpr Seconds kAcceptPause{0.2};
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

}  // namespace

Listener::Listener(EventLoop& loop, const Address& address)
    : loop_(loop), socket_(listen_on(address)) {
  // Each agent takes a descriptor, and the usual soft limit is 1,024.
  rlimit limit = descriptor_limit();
  limit.rlim_cur = limit.rlim_max;
  checked(setrlimit(RLIMIT_NOFILE, &limit), "cannot raise the descriptor limit");

  sockaddr_in6 bound{};  // the port is in the same place for IPv4
  socklen_t size = sizeof bound;
  checked(getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&bound), &size), "getsockname");
  port_ = ntohs(bound.sin6_port);
}

void Listener::start(std::function<void(int)> take) {
  take_ = std::move(take);
  watch();
}

void Listener::watch() {
  watch_ = std::make_unique<EventLoop::Watch>(loop_, socket_.get(), [this] { accept_all(); });
}

void Listener::accept_all() {
  const rlim_t limit = descriptor_limit().rlim_cur;
  int fd = 0;
  while ((fd = accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0) {
    // The kernel hands out the lowest free number, so this is also how many are in use.
    const bool refuse = fd + kSpareDescriptors >= limit;
    if (refuse && !refusing_)
      spdlog::error("refusing connections: the limit is {} descriptors", limit);
    refusing_ = refuse;
    if (refuse) {
      close(fd);
      continue;
    }
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
    take_(fd);
  }
  if (errno == EAGAIN) return;
  watch_.reset();
  pause_.start(kAcceptPause, [this] { watch(); });
}

}  // namespace weft::controller
