# The parsers' own files, not their libraries, so that the fuzzing build stays small.
weft_library(weft_fuzz_parsers
  SOURCES parsers.cc
    ${PROJECT_SOURCE_DIR}/bench_core/flags/values.cc
    ${PROJECT_SOURCE_DIR}/client/host_file.cc
    ${PROJECT_SOURCE_DIR}/common/channel/address.cc
    ${PROJECT_SOURCE_DIR}/daemon/node/files.cc
    ${PROJECT_SOURCE_DIR}/daemon/node/layout.cc
    ${PROJECT_SOURCE_DIR}/daemon/node/nccl_log.cc
    ${PROJECT_SOURCE_DIR}/daemon/node/pci.cc
    ${PROJECT_SOURCE_DIR}/daemon/node/ports.cc
    ${PROJECT_SOURCE_DIR}/daemon/node/rails.cc
  PUBLIC weft_common weft_node_messages weft_proto_node weft_readers weft_topology)

weft_test(fuzz_seeds_test SOURCES parsers_test.cc LIBRARIES weft_fuzz_parsers)

# Compiled in every build, so that the linters see it.
add_library(weft_fuzz_entry OBJECT entry.cc)
target_link_libraries(weft_fuzz_entry PUBLIC weft_fuzz_parsers)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  weft_program(weft-fuzz NO_INSTALL LIBRARIES weft_fuzz_entry -fsanitize=fuzzer)
endif()
