#include "daemon/worker/polite_wait.h"

#include <poll.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

namespace {

// Open MPI also polls when it has nothing to wait for: after each event, and as a call ends.
constexpr int kPollsBeforeSleep = 4;
// Not all of its progress shows on a socket.
constexpr int kSleepMs = 2;

thread_local bool is_polite = false;
thread_local int empty_polls = 0;

}  // namespace

// The program exports this, so the libraries that it loads call it instead of the C library's.
extern "C" int poll(pollfd* fds, nfds_t nfds, int timeout) {
  if (is_polite && timeout == 0 && empty_polls == kPollsBeforeSleep) timeout = kSleepMs;
  const timespec limit{timeout / 1000, timeout % 1000 * 1'000'000L};
  const int ready = ppoll(fds, nfds, timeout < 0 ? nullptr : &limit, nullptr);
  empty_polls = ready != 0 ? 0 : std::min(empty_polls + 1, kPollsBeforeSleep);
  return ready;
}

void weft::worker::wait_politely() {
  const char* layer = std::getenv("OMPI_MCA_pml");
  is_polite = layer != nullptr && std::string_view(layer) == "ob1";
  if (!is_polite) return;
  setenv("OMPI_MCA_opal_event_include", "poll", 1);
  // A yield hands a busy core over for a whole time slice, while a sleeper is woken at once.
  setenv("OMPI_MCA_mpi_yield_when_idle", "0", 1);
}
