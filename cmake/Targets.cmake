# weft_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...])
function(weft_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC weft_settings ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()

# weft_program(NAME [NO_INSTALL] SOURCES ... LIBRARIES ...)
function(weft_program name)
  cmake_parse_arguments(ARG "NO_INSTALL" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE weft_settings ${ARG_LIBRARIES})
  if(NOT ARG_NO_INSTALL)
    install(TARGETS ${name} RUNTIME DESTINATION bin)
  endif()
endfunction()

# weft_test(NAME SOURCES ... LIBRARIES ...): a GoogleTest program that CTest runs.
function(weft_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE
    weft_settings GTest::gmock GTest::gtest_main rapidcheck ${ARG_LIBRARIES})
  # Test code spends far longer in the optimiser than it does running.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 300)
endfunction()
