weft_program(model_agents NO_INSTALL
  SOURCES model_agents.cc
  LIBRARIES weft_channel weft_common weft_topology)
weft_program(pattern_speed NO_INSTALL
  SOURCES pattern_speed.cc
  LIBRARIES fmt::fmt weft_pattern weft_spec)
set_target_properties(model_agents pattern_speed
  PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
