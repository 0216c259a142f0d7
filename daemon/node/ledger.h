#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "daemon/node/facts.h"
#include "daemon/node/hold_files.h"
#include "daemon/node/workers.h"

namespace weft::node {

// What a node shares with its leases, which may outlive it. The mutex guards all that is not const.
struct Ledger {
  struct Entry {
    bool forced = false;
    bool revoked = false;
    LoadRecord load;
  };

  explicit Ledger(const Options& node_options);

  // Revokes every lease if a hold has come.
  void notice_holds();
  void revoke(bool forced_too);
  // Makes `bell` readable, for the thread that reports changes.
  void ring() const;

  const Options options;
  const Site site;
  const UniqueFd bell;
  std::mutex mutex;
  HoldWatch holds;
  Workers workers;
  std::map<uint64_t, Entry> leases;
  uint64_t granted = 0;
  uint64_t revocations = 0;
};

// Call it with the mutex held, and destroy the result without.
std::shared_ptr<Lease> grant_lease(std::shared_ptr<Ledger> ledger,
                                   std::shared_ptr<const Survey> survey, bool forced,
                                   const Answer& gpus);

}  // namespace weft::node
