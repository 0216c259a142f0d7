weft_library(weft_sweep_flags
  SOURCES sweep_flags.cc values.cc
  PUBLIC weft_spec
  PRIVATE absl::strings CLI11::CLI11 fmt::fmt)
# CLI11 is slow to optimise, and runs once.
target_compile_options(weft_sweep_flags PRIVATE -O0)
