weft_library(weft_agent
  SOURCES agent.cc controller_link.cc gauges.cc order_run.cc worker.cc worker_launch.cc
  PUBLIC weft_node weft_runtime
  PRIVATE weft_options weft_spec weft_wire)
