# weft_backend(NAME SOURCES ... LIBRARIES ...): a module that weft_sweep loads at run time.
function(weft_backend name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_library(${name} MODULE ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE weft_settings weft_proto_sweep fmt::fmt ${ARG_LIBRARIES})
  # RUNPATH, unlike RPATH, lets the site's LD_LIBRARY_PATH choose the libraries.
  target_link_options(${name} PRIVATE LINKER:--enable-new-dtags LINKER:--no-undefined)
  # CMake pads a separate build path with empty entries, which mean the working directory.
  set_target_properties(${name} PROPERTIES
    CXX_VISIBILITY_PRESET hidden BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${name} LIBRARY DESTINATION lib/weft)
  add_dependencies(weft_backends ${name})
endfunction()

add_custom_target(weft_backends)

add_subdirectory(sweep)
add_subdirectory(mpi)
add_subdirectory(nccl)
add_subdirectory(formats)
add_subdirectory(readers)
add_subdirectory(flags)
add_subdirectory(program)
