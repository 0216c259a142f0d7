#include "daemon/controller/core.h"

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
      listener(Address::parse(options.listen, kControllerPort)),
      store(options.data_dir),
      gatekeeper(keyring_for(options)),
      fleet(store, options.topology),
      board(options.interval),
      assessor(fleet, store, board),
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

Identity Core::admit(const std::string& certificate, Role needed) {
  listener.note_call();
  return gatekeeper.admit(certificate, needed);
}

std::vector<Board::Entry> Core::status(const std::vector<std::string>* names, bool with_evidence,
                                       v1::StatusReply& reply) const {
  for (const std::string& problem : {store.problem(), gatekeeper.problem()}) {
    if (!problem.empty()) reply.add_trouble(problem);
  }
  return board.read(names, with_evidence, reply);
}

}  // namespace weft::controller
