weft_library(weft_diagnosis
  SOURCES
    diagnoser.cc doubts.cc draft.cc evidence.cc expectations.cc explain.cc fit.cc fleet.cc
    history.cc ledger.cc ledger_state.cc likelihood.cc noise.cc norms.cc pairing.cc planner.cc
    record.cc report.cc retest.cc routine.cc
  PUBLIC weft_proto_diagnosis weft_topology
  PRIVATE absl::flat_hash_map absl::function_ref absl::inlined_vector weft_common)

weft_program(weft-diagnose-driver NO_INSTALL
  SOURCES driver/main.cc
  LIBRARIES absl::strings nlohmann_json::nlohmann_json weft_diagnosis)
