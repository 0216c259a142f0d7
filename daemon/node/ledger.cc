#include "daemon/node/ledger.h"

#include <sys/eventfd.h>

namespace weft::node {
namespace {

class GrantedLease final : public Lease {
 public:
  GrantedLease(std::shared_ptr<Ledger> ledger, std::shared_ptr<const Survey> survey, uint64_t id)
      : ledger_(std::move(ledger)), survey_(std::move(survey)), id_(id) {}
  GrantedLease(const GrantedLease&) = delete;
  GrantedLease& operator=(const GrantedLease&) = delete;

  ~GrantedLease() override {
    const std::lock_guard lock(ledger_->mutex);
    ledger_->workers.kill(id_);
    ledger_->leases.erase(id_);
  }

  Environment environment(const Path& path, const std::filesystem::path& scratch) const override {
    return worker_environment(ledger_->options, ledger_->site, *survey_, path, scratch);
  }

  std::unique_ptr<Process> start(const Command& command) override {
    if (revoked()) return nullptr;
    const std::lock_guard lock(ledger_->mutex);
    return ledger_->workers.start(id_, command, [&] { return !is_revoked(); });
  }

  bool revoked() const override {
    const std::lock_guard lock(ledger_->mutex);
    return is_revoked();
  }

  v1::ProbeFacts facts(const Path& path, const std::filesystem::path& scratch) override {
    std::unique_lock lock(ledger_->mutex);
    const LoadRecord load = ledger_->leases.at(id_).load;
    lock.unlock();
    return gather_facts(ledger_->options, *survey_, load, path, scratch);
  }

 private:
  // The kernel queues a hold's event before that hold goes on to kill anything.
  bool is_revoked() const {
    ledger_->notice_holds();
    ledger_->ring();  // the events that were just taken no longer wake anyone
    return ledger_->leases.at(id_).revoked;
  }

  std::shared_ptr<Ledger> ledger_;
  std::shared_ptr<const Survey> survey_;
  uint64_t id_;
};

}  // namespace

Ledger::Ledger(const Options& node_options)
    : options(node_options),
      site(options),
      bell(checked(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), "cannot create an event descriptor")),
      holds(options.run_dir),
      workers(holds.directory().tripwires()) {}

void Ledger::notice_holds() {
  if (holds.take_arrivals()) revoke(true);
}

void Ledger::revoke(bool forced_too) {
  for (auto& [id, lease] : leases) {
    if (lease.revoked || (lease.forced && !forced_too)) continue;
    lease.revoked = true;
    ++revocations;
    workers.kill(id);
  }
}

void Ledger::ring() const { eventfd_write(bell.get(), 1); }

std::shared_ptr<Lease> grant_lease(std::shared_ptr<Ledger> ledger,
                                   std::shared_ptr<const Survey> survey, bool forced,
                                   const Answer& gpus) {
  const uint64_t id = ++ledger->granted;
  Ledger::Entry& entry = ledger->leases[id];
  entry.forced = forced;
  entry.load.see(gpus);
  return std::make_shared<GrantedLease>(std::move(ledger), std::move(survey), id);
}

}  // namespace weft::node
