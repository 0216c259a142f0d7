weft_library(weft_common
  SOURCES process.cc text.cc
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE protobuf::libprotobuf)

add_subdirectory(topology)
