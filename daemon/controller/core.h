#pragma once

#include "daemon/access/gatekeeper.h"
#include "daemon/controller/assessor.h"
#include "daemon/controller/controller.h"
#include "daemon/controller/listener.h"
#include "daemon/controller/rounds.h"
#include "daemon/controller/sweeps.h"

namespace weft::controller {

// The controller's parts, wired together. Only the loop may touch them, unless they say otherwise.
class Core {
 public:
  Core(EventLoop& event_loop, const Options& options);

  // Who makes a call, on any thread. Throws access::Denied unless they have the role.
  Identity admit(const std::string& certificate, Role needed);
  // Of every node, or of those named. Any thread may ask.
  std::vector<Board::Entry> status(const std::vector<std::string>* names, bool with_evidence,
                                   v1::StatusReply& reply) const;

  EventLoop& loop;
  Listener listener;
  Store store;
  access::Gatekeeper gatekeeper;
  Fleet fleet;
  Board board;
  Assessor assessor;
  Rounds rounds;
  Archive archive;
  Sweeps sweeps;

 private:
  void review_access();

  EventLoop::Timer review_{loop};
};

}  // namespace weft::controller
