weft_library(weft_formats
  SOURCES table.cc writer.cc
  PUBLIC weft_spec
  PRIVATE weft_common absl::strings nlohmann_json::nlohmann_json)
