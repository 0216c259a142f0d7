# The parsers' own files, not their libraries, so that the fuzzing build stays small.
weft_library(weft_fuzz_parsers
  SOURCES entry.cc parsers.cc
    ${PROJECT_SOURCE_DIR}/bench_core/flags/values.cc
    ${PROJECT_SOURCE_DIR}/client/host_file.cc
    ${PROJECT_SOURCE_DIR}/daemon/node/files.cc
    ${PROJECT_SOURCE_DIR}/daemon/node/nccl_log.cc
  PUBLIC weft_common weft_proto_node weft_readers weft_topology)

weft_test(fuzz_seeds_test SOURCES parsers_test.cc LIBRARIES weft_fuzz_parsers)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  weft_program(weft-fuzz NO_INSTALL SOURCES entry.cc LIBRARIES weft_fuzz_parsers -fsanitize=fuzzer)
endif()
