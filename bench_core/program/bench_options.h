#pragma once

#include <optional>

#include "bench_core/formats/writer.h"
#include "bench_core/program/launch.h"

namespace weft::bench {

struct BenchOptions {
  v1::SweepSpec spec;
  v1::Backend backend;
  Format format;
  TableOptions table;
  Rendezvous rendezvous;
  int gpus;
  int timeout_seconds;
  bool control = false;
};

// Nothing if help or the version was asked for. Throws std::invalid_argument.
std::optional<BenchOptions> read_bench_options(int argc, const char* const* argv);

}  // namespace weft::bench
