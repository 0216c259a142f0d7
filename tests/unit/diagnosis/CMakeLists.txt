weft_test(diagnosis_test
  SOURCES expectations_test.cc faults_test.cc planner_test.cc random_trials_test.cc
  LIBRARIES weft_fabric_model)

weft_test(causes_test SOURCES causes_test.cc LIBRARIES fmt::fmt weft_causes)
