weft_library(weft_causes
  SOURCES causes.cc defects.cc explain.cc notes.cc peers.cc plain_causes.cc traits.cc
  PUBLIC weft_proto_diagnosis weft_proto_node weft_topology
  PRIVATE weft_common)
