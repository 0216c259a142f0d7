weft_test(client_test
  SOURCES readers_test.cc results_test.cc
  LIBRARIES weft_results)

# For the test of the report in a browser.
add_executable(modelled_report EXCLUDE_FROM_ALL modelled_report.cc)
target_link_libraries(modelled_report PRIVATE weft_results)
set_target_properties(modelled_report PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
