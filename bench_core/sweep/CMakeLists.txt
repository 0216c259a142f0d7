weft_library(weft_pattern SOURCES host_pattern.cc)

weft_library(weft_spec SOURCES catalog.cc spec.cc PUBLIC weft_proto_sweep PRIVATE fmt::fmt)

weft_library(weft_sweep
  SOURCES meter.cc module.cc sampler.cc session.cc starvation.cc sweep.cc trial.cc
  PUBLIC weft_spec
  PRIVATE fmt::fmt ${CMAKE_DL_LIBS})
