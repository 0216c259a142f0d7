#pragma once

#include "bench_core/readers/own_records.h"

namespace weft::bench {

// Reads one JSON value: a run of nccl-tests, one of Weft's measurements, or an array of either.
// It stops where the text breaks off or is no JSON.
void read_json(std::istream& in, OwnRecords& own, const BlockSink& sink);

}  // namespace weft::bench
