weft_library(weft_runtime
  SOURCES event_loop.cc metrics.cc
  PUBLIC prometheus-cpp::core spdlog::spdlog weft_channel weft_common
  PRIVATE PkgConfig::httplib weft_options)
