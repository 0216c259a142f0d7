#include "bench_core/readers/foreign.h"

#include <absl/strings/match.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "bench_core/sweep/catalog.h"

namespace weft::bench {
namespace {

bool same_word(std::string_view a, std::string_view b) {
  return a.size() == b.size() && absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
}

template <typename Info>
auto id_named(std::span<const Info> table, std::string_view name) {
  const auto row = std::ranges::find_if(table, [&](auto& r) { return same_word(r.name, name); });
  return row == table.end() ? std::nullopt : std::optional(row->id);
}

// Old output does not name its collective, but each leaves its own marks on the largest row.
v1::Collective collective_by_shape(const Block& block, bool blank_redop) {
  const v1::Measurement& row =
      *std::ranges::max_element(block.rows, {}, &v1::Measurement::size_bytes);
  const bool split = row.size_bytes() > row.count() * info(row.datatype()).format.bytes;
  // Only two collectives go unchecked in place.
  const bool half_checked =
      row.has_wrong() && block.rows.back().in_place() && !block.rows.back().has_wrong();
  if (row.has_root()) {
    if (row.has_reduction()) return v1::COLLECTIVE_REDUCE;
    return split ? v1::COLLECTIVE_GATHER : v1::COLLECTIVE_BROADCAST;
  }
  const bool one_rank = row.bus_bandwidth() == 0 && row.algorithm_bandwidth() > 0;
  if (split || (one_rank && !row.has_reduction())) {
    if (blank_redop || half_checked) return v1::COLLECTIVE_ALLTOALL;
    return row.has_reduction() ? v1::COLLECTIVE_REDUCE_SCATTER : v1::COLLECTIVE_ALL_GATHER;
  }
  const bool once_over = block.ranks > 2 && row.bus_bandwidth() > 1e8 &&
                         row.bus_bandwidth() == row.algorithm_bandwidth();
  return !row.has_reduction() || half_checked || once_over ? v1::COLLECTIVE_SENDRECV
                                                           : v1::COLLECTIVE_ALL_REDUCE;
}

}  // namespace

std::optional<v1::Datatype> datatype_named(std::string_view name) {
  for (const DatatypeInfo& type : datatypes()) {
    if (same_word(type.nccl_tests_name, name) || same_word(type.name, name)) return type.id;
  }
  // NCCL 1's names.
  if (name == "char") return v1::DATATYPE_INT8;
  if (name == "int") return v1::DATATYPE_INT32;
  return std::nullopt;
}

std::optional<v1::Reduction> reduction_named(std::string_view name) {
  return id_named(reductions(), name);
}

std::optional<v1::Collective> collective_named(std::string_view name) {
  return id_named(collectives(), name);
}

std::string_view test_of_program(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  if (path.ends_with("_mpi")) path.remove_suffix(4);
  return path.ends_with("_perf") ? path.substr(0, path.size() - 5) : "";
}

std::optional<double> number_in(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return std::isfinite(value) ? value : 0;
}

std::uint64_t as_count(double value) {
  return static_cast<std::uint64_t>(std::clamp(value, 0.0, 1e18));
}

std::string dotted_version(std::string_view code) {
  const std::uint64_t number = as_count(number_in(code).value_or(0));
  if (number < 10'000) return std::string(code);
  return fmt::format("{}.{}.{}", number / 10'000, number / 100 % 100, number % 100);
}

void complete_rows(Block& block, std::string_view test, bool blank_redop) {
  if (block.rows.empty()) return;
  const std::optional<v1::Collective> named = collective_named(test);
  const v1::Collective collective = named ? *named : collective_by_shape(block, blank_redop);
  if (!named) block.foreign_name = test;
  if (test.empty()) {
    block.header.emplace_back("The file does not name the collective, so its columns had to tell.");
  }
  // A pasted table lists no ranks, but a split size shows their number.
  const v1::Measurement& last = block.rows.back();
  if (block.ranks == 0 && info(collective).split && last.count() > 0) {
    const std::uint64_t ranks =
        last.size_bytes() / last.count() / info(last.datatype()).format.bytes;
    block.ranks = static_cast<int>(std::min<std::uint64_t>(ranks, INT_MAX));
  }
  const bool on_mpi = block.settings.try_emplace("backend", "nccl").first->second == "mpi";
  const auto iterations = block.settings.find("iters");
  const double samples =
      iterations == block.settings.end() ? 0 : number_in(iterations->second).value_or(0);
  const bool one_node =
      std::ranges::adjacent_find(block.nodes, std::not_equal_to()) == block.nodes.end();
  for (v1::Measurement& row : block.rows) {
    row.set_collective(collective);
    if (!info(collective).reduces) row.clear_reduction();
    if (!info(collective).rooted) row.clear_root();
    row.set_backend(on_mpi ? v1::BACKEND_MPI : v1::BACKEND_NCCL);
    row.set_ranks(block.ranks);
    row.set_samples(as_count(samples));
    if (block.rail) row.set_rail(*block.rail);
    if (!block.nodes.empty()) row.set_scope(one_node ? v1::SCOPE_NODE : v1::SCOPE_NETWORK);
  }
}

void judge_rows(Block& block) {
  if (!block.problem.empty()) return;
  bool has_traffic = false;
  bool has_data = false;
  // Beside an algorithm bandwidth this large, even two decimals would show some bus bandwidth.
  bool would_show = block.ranks == 1;
  for (const v1::Measurement& row : block.rows) {
    if (row.wrong() > 0) {
      block.problem =
          fmt::format("failed: {} wrong elements at {} bytes", row.wrong(), row.size_bytes());
      return;
    }
    has_data |= row.size_bytes() > 0;
    has_traffic |= row.bus_bandwidth() > 0;
    would_show |= row.algorithm_bandwidth() >= 2e7;
  }
  if (!has_data) {
    block.problem = "measured nothing: it has no row with a size above 0";
  } else if (!has_traffic && would_show) {
    block.problem =
        "measured nothing: one rank ran alone, so bus bandwidth is 0. Under mpirun, that is a "
        "program built without MPI=1";
  }
}

}  // namespace weft::bench
