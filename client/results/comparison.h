#pragma once

#include <map>

#include "client/results/run_record.h"
#include "client/verdict.h"

namespace weft::client {

// One side of a comparison: the times of like rows, with their noise.
class Sample {
 public:
  struct Times {
    double count = 0;
    double log_sum = 0;
    double log_squares = 0;
    double bandwidth_sum = 0;
    double noise_squares = 0;  // that the rows themselves state
    double starved_sum = 0;
    std::uint64_t bytes = 0;

    void merge(const Times& other);
    double log_seconds() const { return log_sum / count; }
    double bandwidth() const { return bandwidth_sum / count; }
    // Of log_seconds(), as a variance.
    double uncertainty() const;
  };
  using Curves = std::map<Series, std::map<std::uint64_t, Times>>;

  struct Shape {
    int ranks;     // 0 if unknown
    size_t nodes;  // likewise
    std::string kind;
    auto operator<=>(const Shape&) const = default;
  };
  struct Place {
    Shape shape;
    std::string nodes;
    std::optional<int> rail;
    auto operator<=>(const Place&) const = default;
  };

  void add(const Group& group);

  std::string name;
  std::map<Place, Curves> places;
  Settings settings;
  std::vector<std::string> failures;  // the first of them
  bool is_whole = true;               // nothing was cancelled or left unfinished
};

struct Comparison {
  enum Trend : std::uint8_t { kSlower, kFaster, kSame };

  // One series in one place, at the size that tells the most.
  struct Change {
    Trend trend;
    std::string series;
    std::string place;
    std::uint64_t bytes;
    double bandwidth_before;
    double bandwidth_after;
    double seconds_before;
    double seconds_after;
    double allowance;  // the share by which the time could differ unremarked
  };
  struct Difference {
    std::string name;
    std::string before;
    std::string after;
  };

  std::string before;
  std::string after;
  Verdict verdict;              // regression, incomplete or passed
  std::vector<Change> changes;  // the worst first
  std::vector<Difference> settings;
  std::vector<std::string> failures;  // in the second
  std::vector<std::string> unmatched;
};

// `tolerance` is the least share by which bandwidth must fall. Throws std::invalid_argument if the
// first is no baseline, or if the two have nothing in common.
Comparison compare(const Sample& before, const Sample& after, double tolerance);

}  // namespace weft::client
