#pragma once

// What nccl-tests' text and its JSON have in common.

#include <string_view>

#include "bench_core/readers/reader.h"

namespace weft::bench {

// By Weft's name or nccl-tests', in either case.
std::optional<v1::Datatype> datatype_named(std::string_view name);
std::optional<v1::Reduction> reduction_named(std::string_view name);
std::optional<v1::Collective> collective_named(std::string_view name);
// "all_reduce" for "./build/all_reduce_perf_mpi"; empty for another kind of word.
std::string_view test_of_program(std::string_view path);

// The whole of `text` as a number. Infinities and NaNs, which runs print for 0 / 0, are 0.
std::optional<double> number_in(std::string_view text);
// A count, which a file cannot make negative or overflow.
std::uint64_t as_count(double value);
// "2.28.7" for 22807.
std::string dotted_version(std::string_view code);

// Gives the rows their collective, from `test` or else from their shape, and all else that they
// share.
void complete_rows(Block& block, std::string_view test, bool blank_redop);
// Sets the block's problem, unless it has one, if its rows are wrong or say nothing of a link.
void judge_rows(Block& block);

}  // namespace weft::bench
