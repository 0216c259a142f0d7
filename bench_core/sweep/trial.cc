#include "bench_core/sweep/trial.h"

#include <algorithm>

namespace weft::bench {

Trial::Trial(Backend& backend, const v1::SweepSpec& spec, const Series& series, uint64_t bytes,
             bool in_place)
    : backend_(backend), found_(backend.devices().size()) {
  const Extent size = extent(series.collective, series.datatype, bytes, backend.ranks());
  operation_ = {.collective = series.collective,
                .datatype = series.datatype,
                .format = info(series.datatype).format,
                .rule = series.reduction ? info(*series.reduction).rule : Rule::kCopy,
                .count = size.count,
                .bytes = size.bytes,
                .root = series.root.value_or(-1),
                .in_place = in_place,
                .user_defined = series.user_defined,
                .scalar_on_device = spec.scalar_on_device()};
  const uint64_t shift = spec.misalignment();
  for (int local = 0; local < std::ssize(found_); ++local) {
    const Call call{size.count, backend.first_rank() + local, backend.ranks(), operation_.root};
    const Layout& layout = layouts_.emplace_back(info(series.collective).layout(call));
    operation_.operands.push_back(in_place ? Operands{{kReceive, shift + layout.input_in_place},
                                                      {kReceive, shift + layout.result_in_place}}
                                           : Operands{{kSend, shift}, {kReceive, shift}});
  }
}

Pattern Trial::pattern(int rank, uint32_t seed) const {
  return {operation_.format, operation_.rule, backend_.ranks(), rank, seed};
}

std::vector<Region> Trial::results(uint32_t seed, bool inverted) const {
  std::vector<Region> regions;
  for (int local = 0; local < std::ssize(layouts_); ++local) {
    Address start = operation_.operands[local].result;
    for (const Piece& piece : layouts_[local].result) {
      Pattern expected = pattern(piece.source, seed);
      expected.first = piece.source_index;
      expected.inverted = inverted;
      regions.push_back({local, start, piece.count, expected});
      start.element += piece.count;
    }
  }
  return regions;
}

void Trial::prepare(uint32_t seed) {
  for (const Region& region : results(seed, true)) backend_.fill(region);
  for (int local = 0; local < std::ssize(layouts_); ++local) {
    backend_.fill({local, operation_.operands[local].input, layouts_[local].input_count,
                   pattern(backend_.first_rank() + local, seed)});
  }
}

void Trial::verify(uint32_t seed) {
  const std::vector<Mismatches> now = backend_.verify(results(seed, false));
  for (size_t local = 0; local < found_.size(); ++local) {
    found_[local].count += now[local].count;
    found_[local].first = std::min(found_[local].first, now[local].first);
  }
}

void Trial::report(v1::Measurement& measurement) {
  const auto agree = [&](int64_t value, Fold how) {
    backend_.fold({&value, 1}, how);
    return value;
  };
  int64_t wrong = 0;
  for (const Mismatches& found : found_) wrong += static_cast<int64_t>(found.count);
  measurement.set_wrong(agree(wrong, Fold::kSum));
  if (measurement.wrong() == 0) return;

  const auto local =
      std::ranges::find_if(found_, [](const auto& found) { return found.count > 0; }) -
      found_.begin();
  const int64_t mine = wrong > 0 ? backend_.first_rank() + local : backend_.ranks();
  const int64_t rank = -agree(-mine, Fold::kMax);
  const uint64_t index = wrong > 0 && rank == mine
                             ? found_[local].first - operation_.operands[local].result.element
                             : 0;
  measurement.mutable_first_wrong()->set_rank(rank);
  measurement.mutable_first_wrong()->set_index(agree(static_cast<int64_t>(index), Fold::kMax));
}

}  // namespace weft::bench
