weft_library(weft_results
  SOURCES heat_map.cc host_file.cc screen.cc status_text.cc verdict.cc
    results/chart.cc results/comparison.cc results/digest.cc results/group.cc results/html.cc
    results/presenter.cc results/run_record.cc results/standouts.cc results/summary.cc
  PUBLIC weft_common weft_formats weft_options weft_proto_api weft_readers weft_topology)

weft_library(weft_client
  SOURCES acceptance.cc command_line.cc commands.cc completion.cc controller_client.cc json_view.cc
    live_run.cc progress.cc sweep_command.cc text_view.cc
  PUBLIC weft_channel weft_results
  PRIVATE absl::time nlohmann_json::nlohmann_json weft_sweep_flags)
# The libraries of options, JSON and calls are slow to optimise. With -O0, though, the linker would
# give the readers this target's copies of the standard templates.
target_compile_options(weft_client PRIVATE -O1)

weft_program(weft SOURCES main.cc LIBRARIES weft_client)
