#include "daemon/controller/board.h"

#include <algorithm>
#include <unordered_set>

namespace weft::controller {
namespace {

bool accuses_node(const v1::Finding& finding) {
  return finding.part() == v1::PART_NIC || finding.part() == v1::PART_GPU ||
         finding.part() == v1::PART_NODE;
}

bool touches(const v1::Finding& finding, const std::unordered_set<std::string_view>& nodes) {
  const auto is_chosen = [&](const std::string& name) { return nodes.contains(name); };
  if (accuses_node(finding)) return is_chosen(finding.node());
  return finding.nodes().empty() || std::ranges::any_of(finding.nodes(), is_chosen);
}

}  // namespace

void Board::post(const Node& node) {
  const std::lock_guard lock(mutex_);
  entries_[node.name].presence = std::make_shared<Presence>(node);
}

void Board::post(const Fleet& fleet, std::vector<v1::FindingRecord> findings,
                 const std::function<Standing(const Node&)>& standing_of) {
  std::unordered_set<std::string> accused;
  for (const v1::FindingRecord& record : findings) {
    if (accuses_node(record.finding())) accused.insert(record.finding().node());
  }
  Entries entries;
  for (const auto& [name, node] : fleet.nodes()) {
    auto standing = std::make_shared<Standing>(standing_of(node));
    if (accused.contains(name)) standing->condemn(node);
    entries.emplace_hint(entries.end(), name,
                         Entry{std::make_shared<Presence>(node), std::move(standing)});
  }
  const std::lock_guard lock(mutex_);
  entries_.swap(entries);
  findings_ = std::make_shared<Findings>(std::move(findings));
}

std::vector<Board::Entry> Board::read(const std::vector<std::string>* names, bool with_evidence,
                                      v1::StatusReply& reply) const {
  std::vector<Entry> chosen;
  std::unique_lock lock(mutex_);
  if (names == nullptr) {
    for (const auto& [name, entry] : entries_) chosen.push_back(entry);
  } else {
    for (const std::string& name : *names) {
      if (const auto found = entries_.find(name); found != entries_.end()) {
        chosen.push_back(found->second);
      }
    }
  }
  const bool is_whole = chosen.size() == entries_.size();
  const std::shared_ptr<const Findings> findings = findings_;
  lock.unlock();

  reply.set_time(unix_now());
  std::unordered_set<std::string_view> chosen_names;
  for (const auto& [presence, standing] : chosen) {
    describe(*presence, *standing, interval_, reply.time(), *reply.add_nodes());
    chosen_names.insert(presence->name);
  }
  for (const v1::FindingRecord& record : *findings) {
    const v1::Finding& finding = record.finding();
    if (!touches(finding, chosen_names) && (!is_whole || accuses_node(finding))) continue;
    v1::Finding& shown = *(*reply.add_findings() = record).mutable_finding();
    if (!with_evidence) shown.clear_evidence();
  }
  return chosen;
}

}  // namespace weft::controller
