#pragma once

#include "client/heat_map.h"
#include "client/results/digest.h"
#include "client/verdict.h"

namespace weft::client {

// A sweep or a file at a glance.
struct Summary {
  // The groups of one kind, at their largest size.
  struct Figure {
    std::string name;
    size_t groups;
    std::uint64_t bytes;
    double bandwidth;  // the median
    double least_bandwidth;
    double latency;
  };

  Verdict verdict;  // passed, suspect, failed or incomplete
  std::string headline;
  std::vector<std::string> standouts;
  std::vector<std::string> left_out;
  std::vector<Figure> figures;
  // By entry of the digest: the worst share of its peers' bandwidth, or HeatMap::kFailed.
  std::vector<HeatMap::Cell> ratios;
  bool is_pairs = false;
};

Summary summarize_run(const Digest& digest, const v1::Run& run);
Summary summarize_file(const Digest& digest, const std::string& name);

// Pairs for a tournament, with nodes in at most `most_rows` blocks, and else nodes by rail. Empty
// where there is nothing to compare.
HeatMap heat_map_of(const Digest& digest, const Summary& summary, size_t most_rows);

void print_summary(Screen& screen, const Digest& digest, const Summary& summary);

}  // namespace weft::client
