weft_library(weft_access
  SOURCES authority.cc gatekeeper.cc keyring.cc
  PUBLIC spdlog::spdlog weft_channel weft_common)
