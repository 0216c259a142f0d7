#include "daemon/node/node.h"

#include <fmt/format.h>
#include <google/protobuf/util/message_differencer.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <thread>

#include "common/text.h"
#include "daemon/node/kubelet.h"
#include "daemon/node/ledger.h"
#include "daemon/node/slurm.h"

namespace weft::node {
namespace {

using Reasons = std::vector<std::string>;

constexpr Seconds kWatchedPause{0.1};
constexpr Seconds kShortestIdlePause{2}, kLongestIdlePause{60};
constexpr double kIdleCpuShare = 0.00015;  // for each of the two sources
constexpr int kTendMs = 20;
constexpr int kMaxReasons = 16;

Seconds thread_cpu_time() {
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

// Why a source is looked at.
struct Occasion {
  bool requested = false;  // a lease has been asked for since the last look
  bool leased = false;
  bool watched = false;  // a lease lives or is awaited
};

struct Look {
  Reasons reasons;
  bool conclusive = true;  // enough to grant a lease on
  Seconds child_cpu_time{};
};

// Each source has its own thread, so that a hung driver does not delay the news of a job.
struct Source {
  Reasons reasons{"the agent is starting"};
  std::optional<uint64_t> answered;  // the last request that a whole look has followed
};

class WatchedNode final : public Node {
 public:
  WatchedNode(const Options& options, std::function<void()> changed)
      : changed_(std::move(changed)),
        ledger_(std::make_shared<Ledger>(options)),
        surveyor_(options),
        slurm_(options, ledger_->holds.directory()),
        kubelet_(options.kubelet_socket),
        reporter_([this](const std::stop_token& stop) { report(stop); }),
        scheduler_thread_([this](const std::stop_token& stop) {
          keep_looking(stop, schedulers_, [&](Occasion) { return look_at_schedulers(); });
        }),
        hardware_thread_([this](const std::stop_token& stop) {
          GpuWatch gpus(ledger_->options, stop);
          keep_looking(stop, hardware_, [&](Occasion why) { return look_at_hardware(gpus, why); });
        }) {}

  ~WatchedNode() override {
    for (auto* thread : {&reporter_, &scheduler_thread_, &hardware_thread_}) thread->request_stop();
    ledger_->ring();
  }

  std::optional<v1::Inventory> inventory() const override {
    const std::lock_guard lock(ledger_->mutex);
    if (!has_looked()) return std::nullopt;
    v1::Inventory inventory = survey_->inventory;
    inventory.set_stuck_worker(ledger_->workers.stuck());
    return inventory;
  }

  std::vector<PortErrors> port_errors() const override {
    const std::lock_guard lock(ledger_->mutex);
    return survey_ ? survey_->port_errors : std::vector<PortErrors>();
  }

  v1::Occupancy occupancy() const override {
    const std::lock_guard lock(ledger_->mutex);
    v1::Occupancy occupancy;
    for (const auto& reason : all_reasons()) occupancy.add_reasons(printable(reason));
    return occupancy;
  }

  void acquire(bool forced, std::function<void(std::shared_ptr<Lease>)> ready) override {
    const std::lock_guard lock(ledger_->mutex);
    requests_.push_back({++requested_, forced, std::move(ready)});
    new_request_.notify_all();
    ledger_->ring();
  }

 private:
  struct Request {
    uint64_t number;
    bool forced;
    std::function<void(std::shared_ptr<Lease>)> ready;
    std::shared_ptr<Lease> lease;
  };

  // These four need the mutex held.

  bool has_looked() const { return survey_ && schedulers_.answered && hardware_.answered; }
  bool watched() const { return !ledger_->leases.empty() || !requests_.empty(); }

  Reasons all_reasons() const {
    Reasons reasons = ledger_->holds.reasons();
    for (const Source* source : {&schedulers_, &hardware_}) {
      reasons.insert(reasons.end(), source->reasons.begin(), source->reasons.end());
    }
    if (ledger_->workers.stuck()) reasons.emplace_back("a worker was killed and does not end");
    reasons.erase(std::unique(reasons.begin(), reasons.end()), reasons.end());
    if (reasons.size() > kMaxReasons) {
      reasons.resize(kMaxReasons);
      reasons.emplace_back("and more");
    }
    return reasons;
  }

  std::vector<Request> take_decided_requests(bool busy) {
    std::vector<Request> decided;
    if (requests_.empty()) return decided;
    const bool held = !ledger_->holds.reasons().empty();
    std::erase_if(requests_, [&](Request& request) {
      const bool looked = std::min(schedulers_.answered, hardware_.answered) >= request.number;
      if (!looked && (request.forced || !held)) return false;
      if (looked && survey_ && (request.forced ? !ledger_->workers.stuck() : !busy)) {
        request.lease = grant_lease(ledger_, survey_, request.forced, gpu_baseline_);
      }
      decided.push_back(std::move(request));
      return true;
    });
    return decided;
  }

  // Follows holds and workers, and makes every call to the owner.
  void report(const std::stop_token& stop) {
    std::tuple<Reasons, uint64_t, uint64_t, bool> reported;
    for (bool stirred = true; !stop.stop_requested();) {
      std::unique_lock lock(ledger_->mutex);
      ledger_->notice_holds();
      try {
        ledger_->workers.tend();
      } catch (const std::system_error&) {
        stirred = true;  // out of descriptors, most likely: try again soon
      }
      Reasons reasons = all_reasons();
      std::vector<Request> decided = take_decided_requests(!reasons.empty());
      auto state =
          std::tuple(std::move(reasons), inventory_changes_, ledger_->revocations, has_looked());
      // A dying command's lock on its hold ends a moment after the event that tells of it.
      const int timeout_ms = stirred || !ledger_->workers.empty() ? kTendMs : 5000;
      lock.unlock();

      if (state != reported) changed_();
      reported = std::move(state);
      for (Request& request : decided) request.ready(std::move(request.lease));
      decided.clear();
      std::array<pollfd, 2> events{{{ledger_->holds.fd(), POLLIN}, {ledger_->bell.get(), POLLIN}}};
      stirred = poll(events.data(), events.size(), timeout_ms) != 0;
      eventfd_t rings = 0;
      eventfd_read(ledger_->bell.get(), &rings);
    }
  }

  void keep_looking(const std::stop_token& stop, Source& source,
                    const std::function<Look(Occasion)>& look_now) {
    std::unique_lock lock(ledger_->mutex);
    for (uint64_t seen = 0; !stop.stop_requested();) {
      const Occasion why{seen != requested_, !ledger_->leases.empty(), watched()};
      seen = requested_;
      lock.unlock();
      const auto began = Clock::now();
      const Seconds cpu_before = thread_cpu_time();
      Look look;
      try {
        look = look_now(why);
      } catch (const std::exception& error) {
        look.reasons = {error.what()};
      }
      const Seconds cost = thread_cpu_time() - cpu_before + look.child_cpu_time;
      lock.lock();

      const auto answered = look.conclusive ? seen : source.answered;
      if (look.reasons != source.reasons || answered != source.answered) ledger_->ring();
      source = {std::move(look.reasons), answered};
      if (!source.reasons.empty()) ledger_->revoke(false);
      Seconds pause = std::clamp(cost / kIdleCpuShare, kShortestIdlePause, kLongestIdlePause);
      if (ledger_->options.poll_interval > Seconds()) pause = ledger_->options.poll_interval;
      if (why.watched || watched()) pause = std::min(pause, kWatchedPause);
      new_request_.wait_until(lock, stop, began + std::chrono::ceil<Clock::duration>(pause),
                              [&] { return seen != requested_; });
    }
  }

  Look look_at_schedulers() {
    std::unique_lock lock(ledger_->mutex);
    const bool held = !ledger_->holds.reasons().empty();
    lock.unlock();
    Reasons reasons = slurm_.reasons(held);
    for (auto& reason : kubelet_.reasons()) reasons.push_back(std::move(reason));
    return {reasons};
  }

  Look look_at_hardware(GpuWatch& gpus, Occasion why) {
    // During a probe, a full look would delay the next look for jobs.
    const auto asked = Clock::now();
    const bool overdue = asked - surveyed_ > kLongestIdlePause;
    const bool full = !why.watched || overdue || (why.requested && !why.leased);
    Answer answer;
    if (surveyor_.needs_nvml()) answer = full ? gpus.look_fully() : gpus.look_at_use();

    std::shared_ptr<const Survey> survey;
    if (full || why.requested) {
      survey = std::make_shared<Survey>(surveyor_.take(gpus.software(), asked));
      surveyor_.save_layout_if_changed();
      surveyed_ = asked;
    }
    const bool gpu_node = surveyor_.needs_nvml();
    if (!why.watched || !gpu_node) gpus.rest();

    const std::lock_guard lock(ledger_->mutex);
    if (survey) adopt(std::move(survey));
    if (!gpu_node) return {};
    if (full) gpu_baseline_ = answer;
    for (auto& [id, lease] : ledger_->leases) lease.load.see(answer);
    Look look = ledger_->options.share_gpus ? Look() : judge_gpus(answer, asked);
    look.child_cpu_time = Seconds(answer.cpu_seconds());
    return look;
  }

  void adopt(std::shared_ptr<const Survey> survey) {
    using google::protobuf::util::MessageDifferencer;
    if (!survey_ || !MessageDifferencer::Equals(survey_->inventory, survey->inventory)) {
      ++inventory_changes_;
      ledger_->ring();
    }
    survey_ = std::move(survey);
  }

  Look judge_gpus(const Answer& answer, Clock::time_point asked) {
    if (!answer.error().empty()) return {{"NVML cannot be read: " + answer.error()}};
    Look look;
    std::map<std::string, std::vector<uint32_t>> gpus_by_reason;
    for (const v1::Gpu& gpu : survey_->inventory.gpus()) {
      const auto reading = std::ranges::find(answer.gpus(), gpu.uuid(), &GpuReading::uuid);
      if (reading == answer.gpus().end()) continue;
      const GpuUse use = ledger_->workers.judge(*reading, asked);
      look.conclusive &= use != GpuUse::kSettling;
      if (use == GpuUse::kForeignProcess) {
        gpus_by_reason["a foreign process is on"].push_back(gpu.index());
      } else if (use == GpuUse::kForeignMemory) {
        gpus_by_reason["memory is in use on"].push_back(gpu.index());
      } else if (!reading->unreadable().empty() && gpu.unusable().empty()) {
        gpus_by_reason[fmt::format("NVML ({}) cannot show the use of", reading->unreadable())]
            .push_back(gpu.index());
      }
    }
    for (const auto& [reason, indices] : gpus_by_reason) {
      look.reasons.push_back(fmt::format("{} GPU {}", reason, fmt::join(indices, ", ")));
    }
    return look;
  }

  const std::function<void()> changed_;
  const std::shared_ptr<Ledger> ledger_;

  // Each belongs to the thread that looks with it.
  Surveyor surveyor_;
  Clock::time_point surveyed_;
  Slurm slurm_;
  Kubelet kubelet_;

  // Guarded by the ledger's mutex.
  Source schedulers_, hardware_;
  std::shared_ptr<const Survey> survey_;
  Answer gpu_baseline_;
  uint64_t inventory_changes_ = 0;
  uint64_t requested_ = 0;
  std::vector<Request> requests_;
  std::condition_variable_any new_request_;

  std::jthread reporter_, scheduler_thread_, hardware_thread_;
};

}  // namespace

std::unique_ptr<Node> Node::watch(const Options& options, std::function<void()> changed) {
  return std::make_unique<WatchedNode>(options, std::move(changed));
}

}  // namespace weft::node
