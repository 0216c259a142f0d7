#pragma once

#include <absl/container/btree_map.h>

#include <optional>
#include <string>
#include <vector>

#include "client/screen.h"

namespace weft::client {

// Below this share of what its peers read, a figure stands out.
inline constexpr double kSlowRatio = 0.8;

// Shares of what was to be expected. A cell that stands for several holds the worst.
struct HeatMap {
  static constexpr double kFailed = -1;
  using Cell = std::optional<double>;

  std::string title;
  bool is_pairs = false;  // the columns are the rows again, by their numbers
  std::vector<std::string> rows;
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> cells;
};

void take_worst(HeatMap::Cell& cell, double ratio);
// "." for what is as it should be, "X" for a failure, or else a percentage.
Span cell_text(HeatMap::Cell cell);

// One node's cells by rail; -1 is no rail, and is headed `no_rail`.
struct RailCells {
  std::string node;
  absl::btree_map<int, HeatMap::Cell> by_rail;
};
// Nodes that look alike share a row, and the worst come first.
HeatMap rail_map(std::string title, const std::vector<RailCells>& nodes,
                 const std::string& no_rail);

void print_heat_map(Screen& screen, const HeatMap& map);

}  // namespace weft::client
