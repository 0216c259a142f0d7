#include "daemon/agent/gauges.h"

#include <algorithm>

#include "common/enum_name.h"
#include "common/text.h"

namespace weft::agent {

void Gauges::set_inventory(const v1::Inventory& inventory) {
  gpus_ = static_cast<int>(std::ranges::count_if(
      inventory.gpus(), [](const v1::Gpu& gpu) { return gpu.unusable().empty(); }));
  auto known = std::exchange(paths_, {});
  const auto keep = [&](const std::string& rail, bool usable, double line_rate = 0) {
    Path& path = paths_[rail] = std::move(known[rail]);
    path.line_rate = line_rate;
    if (!usable) path.rows.clear();
  };
  if (inventory.gpus_size() > 1) keep("", gpus_ > 1);
  for (const v1::Rail& rail : inventory.rails()) {
    keep(std::to_string(rail.index()), rail.unusable().empty(), rail.line_rate());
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
  family("weft_line_rate_bytes_per_second",
         "The rate that the rail's ports state, if they are real.",
         [](const Path& path, const auto& add) {
           if (path.line_rate > 0) add(path.line_rate);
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
  family("weft_operation_bus_bandwidth_bytes_per_second", "The bus bandwidth at those sizes.",
         [](const Path& path, const auto& add) {
           for (const auto& row : path.rows) {
             add(row.bus_bandwidth(), "size_bytes", std::to_string(row.size_bytes()));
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

void Gauges::collect_ports(Scrape& scrape, const std::vector<node::PortErrors>& ports) const {
  const auto add = [&](const node::PortErrors& port, double value) {
    scrape.add({{"node", node_},
                {"rail", std::to_string(port.rail)},
                {"port", printable(port.port)},
                {"guid", printable(port.guid)}},
               value);
  };
  scrape.family("weft_port_info", "The ports of each rail.");
  for (const auto& port : ports) add(port, 1);
  scrape.family("weft_port_errors_total",
                "The kernel's counters for those ports, read every minute or so, under jobs too.");
  for (const auto& port : ports) {
    for (const auto& counter : port.counters) {
      add(port, static_cast<double>(counter.value));
      scrape.label({{"counter", counter.name}, {"kind", counter.kind}});
    }
  }
}

}  // namespace weft::agent
