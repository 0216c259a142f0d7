#include "daemon/diagnosis/history.h"

namespace weft::diagnosis {
namespace {

// Enough for a fault that hits every other probe to stand out.
constexpr std::size_t kNicDepth = 16;
constexpr std::size_t kInsideDepth = 48;
constexpr std::size_t kRoundsCounted = 256;

}  // namespace

void History::add(const Log& round) {
  if (round.empty()) return;
  logs_.resize(fleet_.size());

  for (const auto& record : round) {
    const std::size_t slot = record->group.rail + 1;
    for (const int node : record->group.nodes) {
      if (logs_[node].size() <= slot) logs_[node].resize(slot + 1);
      Log& log = logs_[node][slot];
      // Probes inside a node that went well have nothing to say about those that follow.
      const bool quiet = slot == 0 && log.size() >= kNicDepth && !log.front()->is_open();
      if (quiet || log.size() == (slot == 0 ? kInsideDepth : kNicDepth)) log.erase(log.begin());
      log.push_back(record);
    }
    if (record->is_low()) open_.push_back(record);
  }
  round_sizes_.emplace_back(round.front()->round, round.size());
  if (round_sizes_.size() > kRoundsCounted) round_sizes_.pop_front();
}

void History::forget(int node) {
  if (node >= std::ssize(logs_)) return;
  for (const Log& log : logs_[node])
    for (const auto& record : log) record->settled = true;
  logs_[node].clear();
}

const History::Log& History::log(int node, int rail) const {
  static const Log kEmpty;
  const bool known = node < std::ssize(logs_) && rail + 1 < std::ssize(logs_[node]);
  return known ? logs_[node][rail + 1] : kEmpty;
}

bool History::visit(const Part& part, int since,
                    absl::FunctionRef<bool(Record&, double)> visitor) const {
  const auto is_member = [&](int node) { return fleet_.is_member(part, node); };
  const auto visit_log = [&](int node, int rail) {
    const Log& records = log(node, rail);
    for (auto at = records.rbegin(); at != records.rend() && (*at)->round >= since; ++at) {
      Record& record = **at;
      // A record is in the log of each of its nodes, and the first of them speaks for it.
      const auto first = std::ranges::find_if(record.group.nodes, is_member);
      if (*first != node) continue;
      const auto headroom = headroom_of(part, record, fleet_);
      if (headroom && !visitor(record, *headroom)) return false;
    }
    return true;
  };
  return std::ranges::all_of(fleet_.members(part), [&](int node) {
    if (part.inside()) return visit_log(node, kAll);
    if (part.index != kAll) return visit_log(node, part.index);
    return std::ranges::all_of(fleet_.rails(), [&](int rail) { return visit_log(node, rail); });
  });
}

std::vector<Record*> History::open_records() {
  std::vector<Record*> records;
  std::erase_if(open_, [&](const std::weak_ptr<Record>& weak) {
    const auto record = weak.lock();
    if (!record || record->settled) return true;
    records.push_back(record.get());
    return false;
  });
  return records;
}

bool History::is_outlived(const Record& record) const {
  return std::ranges::all_of(record.group.nodes, [&](int node) {
    return std::ranges::any_of(log(node, record.group.rail), [&](const auto& later) {
      return later->round > record.round && !later->is_low() && later->loaded == record.loaded;
    });
  });
}

int History::probes_since(int round) const {
  int probes = 0;
  for (const auto& [number, size] : round_sizes_) probes += number >= round ? size : 0;
  return probes;
}

}  // namespace weft::diagnosis
