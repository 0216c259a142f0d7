weft_library(weft_common
  SOURCES nccl_tuning.cc process.cc text.cc
  PUBLIC absl::strings fmt::fmt Threads::Threads
  PRIVATE absl::time protobuf::libprotobuf)

weft_library(weft_options
  SOURCES config_file.cc options.cc
  PUBLIC CLI11::CLI11 fmt::fmt
  PRIVATE weft_common absl::time tomlplusplus::tomlplusplus)
target_compile_definitions(weft_options PRIVATE WEFT_VERSION="${PROJECT_VERSION}")

add_subdirectory(topology)
add_subdirectory(channel)
