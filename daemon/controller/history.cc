#include "daemon/controller/history.h"

#include <algorithm>

#include "daemon/controller/core.h"

namespace weft::controller {
namespace {

constexpr std::uint32_t kMostListed = 10'000;

using Names = std::unordered_set<std::string>;

// A name may be a switch's, or that of a node which has been forgotten since.
Names names_meant(Core& core, const std::string& hostlist) {
  if (hostlist.empty()) return {};
  const std::vector<std::string> typed = expand_hostlist(hostlist);
  Names names(typed.begin(), typed.end());
  core.loop.call([&] {
    std::vector<std::string> switches;
    for (const Switch& entry : core.fleet.topology().switches) {
      if (names.contains(entry.name)) switches.push_back(entry.name);
    }
    if (switches.empty()) return;
    for (const Node* node : core.fleet.select(fold_hostlist(switches))) names.insert(node->name);
  });
  return names;
}

bool concerns(const v1::Run& run, const Names& names) {
  return !run.plan().nodes().empty() &&
         std::ranges::any_of(expand_hostlist(run.plan().nodes()),
                             [&](const std::string& name) { return names.contains(name); });
}

bool concerns(const v1::FindingRecord& record, const Names& names) {
  const v1::Finding& finding = record.finding();
  if (finding.has_node()) return names.contains(finding.node());
  return finding.nodes().empty() || names.contains(finding.switch_name()) ||
         std::ranges::any_of(finding.nodes(),
                             [&](const std::string& name) { return names.contains(name); });
}

}  // namespace

v1::HistoryReply search_history(Core& core, const v1::HistoryRequest& request) {
  v1::HistoryReply reply;
  if (request.finding() != 0) {
    core.loop.call([&] {
      if (auto record = core.archive.finding(request.finding())) *reply.add_findings() = *record;
    });
    return reply;
  }
  const Names names = names_meant(core, request.nodes());
  const auto limit = static_cast<int>(std::clamp(request.limit(), 1U, kMostListed));
  const auto collect = [&](auto& found, const auto& next_page) {
    for (Archive::Cursor cursor; !cursor.at_end;) {
      decltype(next_page(cursor)) page;
      core.loop.call([&] { page = next_page(cursor); });
      for (auto& entry : page) {
        if (!names.empty() && !concerns(entry, names)) continue;
        if (found.size() == limit) return reply.set_more(true);
        found.Add(std::move(entry));
      }
    }
  };
  collect(*reply.mutable_runs(), [&](Archive::Cursor& cursor) {
    std::vector<v1::Run> page = core.archive.runs(request, cursor);
    for (v1::Run& run : page) {
      run = core.sweeps.as_it_stands(std::move(run));
      run.clear_settings();
    }
    return page;
  });
  collect(*reply.mutable_findings(), [&](Archive::Cursor& cursor) {
    std::vector<v1::FindingRecord> page = core.archive.findings(request, cursor);
    for (v1::FindingRecord& record : page) record.mutable_finding()->clear_evidence();
    return page;
  });
  return reply;
}

}  // namespace weft::controller
