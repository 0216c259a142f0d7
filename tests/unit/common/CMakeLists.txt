weft_test(common_test
  SOURCES options_test.cc process_test.cc
  LIBRARIES weft_common weft_options)
