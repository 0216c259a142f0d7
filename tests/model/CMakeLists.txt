weft_library(weft_fabric_model
  SOURCES cluster.cc fabric.cc random_trials.cc
  PUBLIC weft_diagnosis)
