#include "client/heat_map.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "common/topology/hostlist.h"

namespace weft::client {
namespace {

constexpr double kPlainRatio = 0.9;
constexpr size_t kMostRailRows = 12;
constexpr size_t kLabelWidth = 32;

struct Likeness {
  std::vector<std::string> nodes;
  std::vector<HeatMap::Cell> cells;
  double worst = 1;
};

// Losses in the same band of ten points look alike.
int band_of(HeatMap::Cell cell) {
  return cell ? static_cast<int>(std::floor(10 * std::min(*cell, kPlainRatio))) : 10;
}

}  // namespace

void take_worst(HeatMap::Cell& cell, double ratio) { cell = std::min(cell.value_or(ratio), ratio); }

Span cell_text(HeatMap::Cell cell) {
  if (!cell) return {""};
  if (*cell < 0) return {"X", Tone::kBad};
  if (*cell >= kPlainRatio) return {".", Tone::kGood};
  return {fmt::format("{:.0f}", 100 * *cell), *cell < kSlowRatio ? Tone::kBad : Tone::kWarning};
}

HeatMap rail_map(std::string title, const std::vector<RailCells>& nodes,
                 const std::string& no_rail) {
  std::set<int> rails;
  for (const auto& [name, cells] : nodes) {
    for (const auto& [rail, cell] : cells) rails.insert(rail);
  }
  std::map<std::vector<int>, Likeness> alike;
  std::vector<HeatMap::Cell> row;
  std::vector<int> bands;
  for (const auto& [name, cells] : nodes) {
    if (cells.empty()) continue;
    row.clear();
    bands.clear();
    for (const int rail : rails) {
      const auto cell = cells.find(rail);
      bands.push_back(band_of(row.emplace_back(cell == cells.end() ? std::nullopt : cell->second)));
    }
    Likeness& likeness = alike[bands];
    likeness.nodes.push_back(name);
    likeness.cells.resize(row.size());
    for (size_t column = 0; column < row.size(); ++column) {
      if (!row[column]) continue;
      take_worst(likeness.cells[column], *row[column]);
      likeness.worst = std::min(likeness.worst, *row[column]);
    }
  }
  std::vector<Likeness> rows;
  rows.reserve(alike.size());
  for (auto& [key, likeness] : alike) rows.push_back(std::move(likeness));
  std::ranges::sort(rows, {}, &Likeness::worst);

  HeatMap map{.title = std::move(title)};
  for (const int rail : rails)
    map.columns.push_back(rail < 0 ? no_rail : fmt::format("rail {}", rail));
  for (Likeness& likeness : rows) {
    map.rows.push_back(brief_hostlist(std::move(likeness.nodes), kLabelWidth));
    map.cells.push_back(std::move(likeness.cells));
  }
  return map;
}

void print_heat_map(Screen& screen, const HeatMap& map) {
  if (map.rows.empty() || map.columns.empty()) return;
  const size_t shown = map.is_pairs ? map.rows.size() : std::min(map.rows.size(), kMostRailRows);
  size_t label_width = 0;
  for (size_t row = 0; row < shown; ++row)
    label_width = std::max(label_width, map.rows[row].size());
  const size_t cell_width = map.is_pairs ? 3 : 7;
  const auto label = [&](const std::string& name, const std::string& number) {
    return fmt::format("  {:{}}{:>{}}", name, label_width, number, map.is_pairs ? 3 : 0);
  };
  screen.line("");
  screen.line("{}", map.title);
  std::string heading = label("", "");
  for (const std::string& column : map.columns)
    heading += fmt::format("{:>{}}", column, cell_width);
  screen.spans({{heading, Tone::kFaint}});
  for (size_t row = 0; row < shown; ++row) {
    std::vector<Span> parts{{label(map.rows[row], map.is_pairs ? map.columns[row] : "")}};
    for (const HeatMap::Cell cell : map.cells[row]) {
      const Span text = cell_text(cell);
      parts.push_back({fmt::format("{:>{}}", text.text, cell_width), text.tone});
    }
    screen.spans(parts);
  }
  if (shown < map.rows.size())
    screen.line("  and {} that read better", counted(map.rows.size() - shown, "more row"));
  screen.spans({{"  . 90% or more    42 that many per cent    X failed", Tone::kFaint}});
}

}  // namespace weft::client
