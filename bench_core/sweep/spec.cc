#include "bench_core/sweep/spec.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "bench_core/sweep/catalog.h"

namespace weft::bench {
namespace {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;
constexpr uint64_t kRungs[] = {8,        kKiB,      16 * kKiB, 64 * kKiB,  256 * kKiB, kMiB,
                               4 * kMiB, 16 * kMiB, 64 * kMiB, 256 * kMiB, 1024 * kMiB};

constexpr uint64_t kMaxBytes = uint64_t{1} << 40;
constexpr size_t kMaxSizes = 4096;
constexpr size_t kMaxMeasurements = 100'000;  // for one root

void require(bool condition, const std::string& complaint) {
  if (!condition) throw std::invalid_argument(complaint);
}

void require_at_most(uint64_t value, uint64_t limit, std::string_view what) {
  require(value <= limit, fmt::format("{} is {}, above the limit of {}", what, value, limit));
}

template <typename Enum>
std::vector<Enum> or_default(const google::protobuf::RepeatedField<int>& list) {
  std::vector<Enum> values;
  for (const int value : list) values.push_back(static_cast<Enum>(value));
  if (values.empty()) values.emplace_back();
  return values;
}

template <typename Enum>
void validate_list(const google::protobuf::RepeatedField<int>& list) {
  std::set<int> seen;
  for (const int value : list) {
    const std::string_view name = info(static_cast<Enum>(value)).name;
    require(seen.insert(value).second, fmt::format("{} is listed twice", name));
  }
}

bool steps_by_bytes(const v1::SweepSpec& spec) {
  return spec.step_factor() <= 1 && spec.step_bytes() > 0;
}

void validate_sizes(const v1::SweepSpec& spec) {
  require_at_most(spec.max_bytes(), kMaxBytes, "the largest size (-e)");
  require_at_most(spec.step_bytes(), kMaxBytes, "the step (-i)");
  require_at_most(spec.step_factor(), kMiB, "the step factor (-f)");
  require(spec.min_bytes() <= spec.max_bytes(),
          fmt::format("the smallest size (-b {}) is above the largest (-e {})", spec.min_bytes(),
                      spec.max_bytes()));
  if (spec.ladder()) {
    require(spec.placement() != v1::PLACEMENT_BOTH, "a ladder takes one placement, not both");
    require(!sizes(spec).empty(), "no rung of the ladder lies between -b and -e");
  } else if (steps_by_bytes(spec)) {
    require_at_most((spec.max_bytes() - spec.min_bytes()) / spec.step_bytes() + 1, kMaxSizes,
                    "the number of sizes");
  } else {
    require(spec.min_bytes() > 0, "a size of 0 (-b) never grows by a factor: start at 1 or more");
  }
}

void validate_timing(const v1::SweepSpec& spec) {
  require_at_most(spec.iterations(), 1'000'000, "the number of iterations (-n)");
  require_at_most(spec.warmup(), 1'000'000, "the number of warm-up iterations (-w)");
  require_at_most(spec.checks(), 10'000, "the number of checks (-c)");
  require_at_most(spec.aggregated(), 1024, "the number of aggregated operations (-m)");
  require_at_most(spec.graph_launches(), 10'000, "the number of graph launches (-G)");
  require_at_most(spec.cycles(), 10'000, "the number of cycles (-N)");
  require(spec.budget_seconds() >= 0 && spec.budget_seconds() <= 600,
          "the time budget must be between 0 and 600 seconds");
  require(v1::Average_IsValid(spec.average()), "unknown way to average (-a)");
  require(v1::Blocking_IsValid(spec.blocking()), "unknown blocking mode (-z)");
  if (spec.graph_launches() == 0) return;
  require(spec.blocking() == v1::BLOCKING_NONE && !spec.cold(),
          "a CUDA graph (-G) runs its operations back to back, so it excludes -z and --cold");
  require_at_most(uint64_t{spec.iterations()} * std::max(spec.aggregated(), 1U), 100'000,
                  "the number of operations in a graph (-n times -m)");
}

}  // namespace

void validate(const v1::SweepSpec& spec) {
  validate_list<v1::Collective>(spec.collectives());
  validate_list<v1::Datatype>(spec.datatypes());
  validate_list<v1::Reduction>(spec.reductions());
  require(v1::Placement_IsValid(spec.placement()), "unknown placement");
  require(v1::Buffers_IsValid(spec.buffers()), "unknown kind of buffer");
  require(v1::MpiOperation_IsValid(spec.mpi_operation()), "unknown kind of MPI operation");
  require(spec.root() >= -1, "the root (-r) must be a rank, or -1 for each in turn");
  require_at_most(spec.misalignment(), 4096, "the misalignment (-u)");
  validate_sizes(spec);
  validate_timing(spec);
  require_at_most(measurement_count(spec, 1), kMaxMeasurements, "the number of measurements");
}

v1::SweepSpec probe_spec() {
  v1::SweepSpec spec;
  spec.set_ladder(true);
  spec.set_min_bytes(kRungs[0]);
  spec.set_max_bytes(*std::rbegin(kRungs));
  spec.set_checks(1);
  return spec;
}

size_t measurement_count(const v1::SweepSpec& spec, int ranks) {
  size_t runs = 0;
  for (const Series& series : series_of(spec)) runs += series.root == -1 ? ranks : 1;
  return runs * std::max(spec.cycles(), 1U) * sizes(spec).size() * placements(spec).size();
}

std::vector<uint64_t> sizes(const v1::SweepSpec& spec) {
  std::vector<uint64_t> result;
  if (spec.ladder()) {
    std::ranges::copy_if(kRungs, std::back_inserter(result), [&](uint64_t rung) {
      return rung >= spec.min_bytes() && rung <= spec.max_bytes();
    });
    return result;
  }
  for (uint64_t size = spec.min_bytes(); size <= spec.max_bytes() && result.size() < kMaxSizes;) {
    result.push_back(size);
    size =
        steps_by_bytes(spec) ? size + spec.step_bytes() : size * std::max(spec.step_factor(), 2U);
  }
  return result;
}

std::vector<Series> series_of(const v1::SweepSpec& spec) {
  std::vector<Series> result;
  for (const auto collective : or_default<v1::Collective>(spec.collectives())) {
    for (const auto datatype : or_default<v1::Datatype>(spec.datatypes())) {
      Series series{collective, datatype};
      if (info(collective).rooted) series.root = spec.root();
      if (!info(collective).reduces) {
        result.push_back(series);
        continue;
      }
      for (const auto reduction : or_default<v1::Reduction>(spec.reductions())) {
        series.reduction = reduction;
        series.user_defined = spec.mpi_operation() == v1::MPI_OPERATION_USER_DEFINED;
        result.push_back(series);
        series.user_defined = true;
        if (spec.mpi_operation() == v1::MPI_OPERATION_BOTH) result.push_back(series);
      }
    }
  }
  return result;
}

std::vector<bool> placements(const v1::SweepSpec& spec) {
  if (spec.placement() == v1::PLACEMENT_BOTH) return {false, true};
  return {spec.placement() == v1::PLACEMENT_IN};
}

}  // namespace weft::bench
