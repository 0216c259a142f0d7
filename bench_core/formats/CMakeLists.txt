weft_library(weft_formats
  SOURCES table.cc writer.cc
  PUBLIC weft_spec
  PRIVATE weft_common absl::strings nlohmann_json::nlohmann_json)
# Printing rows is never the slow part, and the JSON library is slow to optimise.
target_compile_options(weft_formats PRIVATE -O0)
