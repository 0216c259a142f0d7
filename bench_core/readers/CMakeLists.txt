weft_library(weft_readers
  SOURCES foreign.cc json_reader.cc nccl_row.cc nccl_text.cc own_records.cc reader.cc text_input.cc
  PUBLIC weft_spec
  PRIVATE weft_common absl::strings absl::time nlohmann_json::nlohmann_json)
