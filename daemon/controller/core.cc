#include "daemon/controller/core.h"

#include "daemon/controller/status.h"

namespace weft::controller {
namespace {

constexpr Seconds kAccessReview{1};

std::optional<access::Keyring> keyring_for(const Options& options) {
  if (options.security.insecure) return std::nullopt;
  return access::Keyring(options.data_dir, options.security.credentials);
}

}  // namespace

Core::Core(EventLoop& event_loop, const Options& options)
    : loop(event_loop),
      store(options.data_dir),
      gatekeeper(keyring_for(options)),
      fleet(store, options.topology),
      assessor(fleet, store),
      rounds(loop, fleet, assessor, options.interval, [this] { sweeps.start_those_ready(); }),
      archive(loop, store),
      sweeps(loop, fleet, archive, [this] { rounds.reconsider_soon(); }) {
  review_access();
}

// A stream is checked when it opens, and can last for months.
void Core::review_access() {
  review_.start(kAccessReview, [this] { review_access(); });
  const bool authority_dropped = gatekeeper.refresh();
  for (auto& [name, node] : fleet.nodes()) {
    if (node.online() && (authority_dropped || gatekeeper.has_lapsed(node.identity))) {
      node.connection->close("its credentials must be checked again");
    }
  }
}

v1::StatusReply Core::status(const std::vector<Node*>& nodes, bool with_evidence) const {
  v1::StatusReply reply = status_of(nodes, fleet, assessor, rounds.interval(), with_evidence);
  if (!store.problem().empty()) reply.add_trouble(store.problem());
  if (const auto problem = gatekeeper.problem(); !problem.empty()) reply.add_trouble(problem);
  return reply;
}

}  // namespace weft::controller
