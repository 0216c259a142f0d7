#pragma once

#include "bench_core/readers/own_records.h"

namespace weft::bench {

// Reads one JSON value: a run of nccl-tests, one of Weft's measurements, or an array of either.
// Returns false if the text broke off or was no JSON.
bool read_json(std::istream& in, OwnRecords& own, const BlockSink& sink);

}  // namespace weft::bench
