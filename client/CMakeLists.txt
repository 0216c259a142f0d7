weft_library(weft_client
  SOURCES commands.cc controller_client.cc json_view.cc sweep_command.cc text_view.cc verdict.cc
  PUBLIC weft_channel weft_common weft_formats weft_options weft_topology
  PRIVATE nlohmann_json::nlohmann_json)

weft_program(weft SOURCES main.cc LIBRARIES weft_client weft_sweep_flags)
