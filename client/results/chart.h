#pragma once

#include "client/results/digest.h"

namespace weft::client {

struct ChartLine {
  std::string name;
  const Digest::Curve* curve;
};

enum class Quantity : std::uint8_t { kBandwidth, kTime };

// As many as there are styles to tell them apart.
inline constexpr size_t kMostChartLines = 6;

// SVG: each line's mean over size, in a band from the least to the most. Line i has the class "si".
std::string chart(const std::vector<ChartLine>& lines, Quantity quantity);

}  // namespace weft::client
