#pragma once

#include <limits>
#include <map>
#include <unordered_map>

#include "client/results/run_record.h"

namespace weft::client {

struct Range {
  double least = std::numeric_limits<double>::infinity();
  double most = 0;
  double sum = 0;
  size_t count = 0;

  void add(double value);
  double mean() const { return sum / static_cast<double>(count); }
};

// What a summary and a report need to know of some groups. It keeps no rows.
class Digest {
 public:
  struct Point {
    Range bandwidth;
    Range seconds;
  };
  using Curve = std::map<std::uint64_t, Point>;  // by size

  // The two ends of one group's run through the sizes.
  struct Peak {
    size_t series;
    std::uint64_t bytes = 0;
    double bandwidth = 0;
    double latency = 0;       // 0 if no size was small enough to show it
    bool is_telling = false;  // the link set the pace, and not latency or a busy CPU
  };

  struct Entry {
    std::vector<std::uint32_t> nodes;  // each once
    int ranks;
    std::optional<int> rail;
    Group::Ending ending;
    std::string problem;
    std::uint32_t label;
    std::uint32_t peers;
    std::vector<Peak> peaks;
  };

  // A log of more runs than this has the later ones counted, and those that failed listed.
  static constexpr size_t kMostFileEntries = 20'000;

  explicit Digest(size_t most_entries = SIZE_MAX) : most_entries_(most_entries) {}
  void add(const Group& group);

  const std::string& text(std::uint32_t id) const { return texts_[id]; }
  std::vector<std::string> names(const std::vector<std::uint32_t>& nodes) const;

  std::vector<Entry> entries;
  std::vector<Series> series;                      // in the order in which they came
  std::map<std::pair<size_t, int>, Curve> curves;  // by series and number of ranks
  std::vector<std::string> counters;
  std::array<size_t, 3> endings{};  // by Group::Ending
  size_t rows = 0;
  Settings settings;

 private:
  std::uint32_t intern(const std::string& text);
  std::vector<Peak> add_rows(const Group& group);

  size_t most_entries_;
  std::vector<std::string> texts_;
  std::unordered_map<std::string, std::uint32_t> ids_;
  std::map<Series, size_t> series_ids_;
};

// Adds the values that `into` lacks, up to a few for each name.
void merge_settings(Settings& into, const Settings& more);

}  // namespace weft::client
