weft_library(weft_wire SOURCES wire.cc PUBLIC weft_proto_task)
weft_library(weft_agent_link SOURCES agent_link.cc PUBLIC weft_common weft_wire)

weft_program(weft-worker
  SOURCES heartbeat.cc polite_wait.cc worker_main.cc
  LIBRARIES weft_agent_link weft_sweep weft_topology)
target_link_options(weft-worker PRIVATE LINKER:--export-dynamic-symbol=poll)

pkg_check_modules(pmix REQUIRED IMPORTED_TARGET pmix)
weft_program(weft-pmix SOURCES pmix_main.cc LIBRARIES PkgConfig::pmix weft_agent_link)
