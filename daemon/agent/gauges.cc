#include "daemon/agent/gauges.h"

#include <algorithm>

#include "common/enum_name.h"

namespace weft::agent {

void Gauges::set_inventory(const v1::Inventory& inventory) {
  gpus_ = static_cast<int>(std::ranges::count_if(
      inventory.gpus(), [](const v1::Gpu& gpu) { return gpu.unusable().empty(); }));
  auto known = std::exchange(paths_, {});
  const auto keep = [&](const std::string& rail, bool usable) {
    Path& path = paths_[rail] = std::move(known[rail]);
    if (!usable) path.rows.clear();
  };
  if (inventory.gpus_size() > 1) keep("", gpus_ > 1);
  for (const v1::Rail& rail : inventory.rails()) {
    keep(std::to_string(rail.index()), rail.unusable().empty());
  }
}

void Gauges::record(const TaskResult& result, double now) {
  const v1::Task& task = result.task;
  const auto found = paths_.find(task.has_rail() ? std::to_string(task.rail()) : "");
  if (found == paths_.end()) return;
  Path& path = found->second;
  const v1::Outcome outcome = result.report.outcome();
  ++path.outcomes.at(outcome);
  // Pairs of GPUs serve the diagnosis, and read lower than the whole ring does.
  if (!task.has_rail() && task.gpus_size() < gpus_) return;
  if (outcome == v1::OUTCOME_OK) {
    path.rows = result.rows;
    path.succeeded_at = now;
  } else if (outcome >= v1::OUTCOME_HUNG && outcome <= v1::OUTCOME_WRONG_DATA) {
    path.rows.clear();
  }
}

void Gauges::collect(Scrape& scrape) const {
  // Calls `fill` for each path, with a function that adds one of its series.
  const auto family = [&](const char* name, const char* help, const auto& fill) {
    scrape.family(name, help);
    for (const auto& entry : paths_) {
      const std::string& rail = entry.first;
      fill(entry.second, [&](double value, const char* label = "", const std::string& text = "") {
        const char* scope = rail.empty() ? "node" : "network";
        scrape.add({{"node", node_}, {"scope", scope}, {"rail", rail}, {label, text}}, value);
      });
    }
  };
  family("weft_bus_bandwidth_bytes_per_second",
         "All-reduce bus bandwidth at the largest size of the latest probe. A slow partner lowers "
         "it too.",
         [](const Path& path, const auto& add) {
           if (!path.rows.empty()) add(path.rows.back().bus_bandwidth());
         });
  family("weft_latency_seconds", "All-reduce time at the smallest size of the latest probe.",
         [](const Path& path, const auto& add) {
           if (!path.rows.empty()) add(path.rows.front().time_seconds());
         });
  family("weft_operation_seconds", "All-reduce time at each size of the latest probe.",
         [](const Path& path, const auto& add) {
           for (const auto& row : path.rows) {
             add(row.time_seconds(), "size_bytes", std::to_string(row.size_bytes()));
           }
         });
  family("weft_last_success_timestamp_seconds", "When the readings were taken; 0 for never.",
         [](const Path& path, const auto& add) { add(path.succeeded_at); });
  family("weft_probes_total", "Routine probes that this node took part in, by how they ended here.",
         [](const Path& path, const auto& add) {
           for (int number = v1::OUTCOME_OK; number <= v1::Outcome_MAX; ++number) {
             add(path.outcomes.at(number), "outcome", enum_name(static_cast<v1::Outcome>(number)));
           }
         });
}

}  // namespace weft::agent
