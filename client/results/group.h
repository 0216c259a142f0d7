#pragma once

#include <compare>
#include <string>
#include <vector>

#include "bench_core/readers/reader.h"

namespace weft::client {

// What one group measured, whether it comes from a run or from a file.
struct Group : bench::Block {
  enum Ending : std::uint8_t {
    kWhole,
    kFailed,
    kVoid,  // cancelled, refused or put off by a job, which says nothing of the fabric
  };

  Ending ending = kWhole;
  bool is_ladder = false;  // each series climbed until it showed the bandwidth
  std::string label;
  std::string peers;  // equal for groups that should read alike; empty if none should
  std::vector<std::string> counters;  // error counters that rose, in words
};

using GroupSink = std::function<void(Group)>;

// "n[0-1] on rail 2"
std::string describe_place(const std::vector<std::string>& nodes, std::optional<int> rail);

// All that makes a row like another, except for its size and its group.
struct Series {
  std::string foreign_name;
  v1::Collective collective;
  v1::Datatype datatype;
  int reduction;
  std::int64_t root;
  bool in_place;
  bool user_defined;

  static Series of(const Group& group, const v1::Measurement& row);
  // "all_reduce float32 sum, in place"
  std::string name() const;
  auto operator<=>(const Series&) const = default;
};

// From a file, or from standard input for "-".
void read_file(const std::string& path, const GroupSink& sink);

}  // namespace weft::client
