#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/text.h"
#include "daemon/node/flags.h"

namespace weft::node {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string table(const Rows& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      text += fmt::format("{:<{}}  ", row[i].empty() ? "-" : printable(row[i]), widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string state_of(const std::string& unusable) {
  return unusable.empty() ? "ok" : "not probed: " + unusable;
}

}  // namespace

std::string render(const v1::Inventory& inventory) {
  Rows head{{"hardware", inventory.hardware()}, {"pairs with", inventory.pairing_key()}};
  for (const auto& [name, version] : std::map<std::string, std::string>(
           inventory.versions().begin(), inventory.versions().end())) {
    head.push_back({name, version});
  }
  for (const auto& setting : inventory.settings()) head.push_back({"setting", setting});
  if (!inventory.driver_fault().empty()) head.push_back({"NVML", inventory.driver_fault()});
  for (const auto& sign : inventory.signs()) head.push_back({"sign", sign});
  for (const auto& note : inventory.notes()) head.push_back({"note", note});
  std::string text = table(head);

  Rows gpus{{"GPU", "MODEL", "PCI", "UUID", "NVLINKS", "STATE"}};
  for (const auto& gpu : inventory.gpus()) {
    gpus.push_back({std::to_string(gpu.index()), gpu.model(), gpu.pci_address(), gpu.uuid(),
                    gpu.has_nvlinks() ? std::to_string(gpu.nvlinks()) : "",
                    state_of(gpu.unusable())});
  }
  Rows rails{{"RAIL", "NIC", "RATE", "MTU", "PCIE", "FIRMWARE", "STATE"}};
  for (const auto& rail : inventory.rails()) {
    rails.push_back({std::to_string(rail.index()), rail.name(),
                     rail.line_rate() > 0 ? format_link_rate(rail.line_rate()) : "",
                     rail.mtu() > 0 ? std::to_string(rail.mtu()) : "", rail.pcie(), rail.firmware(),
                     state_of(rail.unusable())});
  }
  for (const Rows* rows : {&gpus, &rails}) {
    if (rows->size() > 1) text += "\n" + table(*rows);
  }
  return text;
}

}  // namespace weft::node
