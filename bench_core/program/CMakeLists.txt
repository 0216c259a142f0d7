weft_program(weft-bench
  SOURCES bench_options.cc launch.cc main.cc
  LIBRARIES weft_common weft_formats weft_options weft_sweep weft_sweep_flags absl::strings)
# CLI11 is slow to optimise, and nothing here is timed.
target_compile_options(weft-bench PRIVATE -O0)
add_dependencies(weft-bench weft_backends)
