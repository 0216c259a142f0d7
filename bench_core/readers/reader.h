#pragma once

#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "weft/v1/sweep.pb.h"

namespace weft::bench {

// What one group of ranks measured: a run of nccl-tests, or a group of one of Weft's.
struct Block {
  std::vector<std::string> nodes;  // one per process; none if the file does not say
  int ranks = 0;                   // 0 if the file does not say
  int copies = 1;  // runs that printed at once, so that their rows cannot be told apart
  std::optional<int> rail;
  std::string foreign_name;         // of a collective that Weft lacks
  std::vector<std::string> header;  // the banner, for a table
  std::map<std::string, std::string> settings;
  std::vector<v1::Measurement> rows;  // without their nodes
  std::string problem;                // why it failed, was cut short or measured nothing
};

using BlockSink = std::function<void(Block)>;

// A longer run arrives as several blocks, which is what bounds the reader's memory.
inline constexpr size_t kMaxBlockRows = 1 << 15;

// Reads nccl-tests' text or JSON, or Weft's table, JSON lines or CSV. Throws std::invalid_argument
// if the stream holds none of them, or a record that makes no sense.
void read_results(std::istream& in, const BlockSink& sink);

}  // namespace weft::bench
