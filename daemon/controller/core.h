#pragma once

#include "daemon/access/gatekeeper.h"
#include "daemon/controller/assessor.h"
#include "daemon/controller/controller.h"
#include "daemon/controller/rounds.h"
#include "daemon/controller/sweeps.h"

namespace weft::controller {

// The controller's parts, wired together. Only the loop may touch them.
class Core {
 public:
  Core(EventLoop& event_loop, const Options& options);

  v1::StatusReply status(const std::vector<Node*>& nodes, bool with_evidence) const;

  EventLoop& loop;
  Store store;
  access::Gatekeeper gatekeeper;
  Fleet fleet;
  Assessor assessor;
  Rounds rounds;
  Archive archive;
  Sweeps sweeps;

 private:
  void review_access();

  EventLoop::Timer review_{loop};
};

}  // namespace weft::controller
