weft_library(weft_fabric_model
  SOURCES model_cluster.cc model_fabric.cc random_trials.cc
  PUBLIC weft_diagnosis)

weft_test(diagnosis_test
  SOURCES expectations_test.cc faults_test.cc planner_test.cc random_trials_test.cc topology_test.cc
  LIBRARIES weft_fabric_model)

foreach(subject accuracy scale)
  weft_program(diagnosis-${subject}-benchmark NO_INSTALL
    SOURCES ${subject}_benchmark.cc
    LIBRARIES fmt::fmt weft_fabric_model)
  set_target_properties(diagnosis-${subject}-benchmark PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()
