weft_test(common_test
  SOURCES options_test.cc process_test.cc topology_test.cc
  LIBRARIES weft_common weft_options weft_topology)
