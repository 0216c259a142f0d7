find_package(absl CONFIG REQUIRED)

weft_library(weft_topology
  SOURCES builder.cc conf.cc hostlist.cc topology.cc yaml.cc
  PRIVATE absl::strings weft_common yaml-cpp)
