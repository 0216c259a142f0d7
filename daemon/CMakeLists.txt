add_subdirectory(access)
add_subdirectory(agent)
add_subdirectory(causes)
add_subdirectory(controller)
add_subdirectory(diagnosis)
add_subdirectory(node)
add_subdirectory(runtime)
add_subdirectory(worker)

weft_program(weftd
  SOURCES admin.cc main.cc
  LIBRARIES weft_agent weft_controller_server weft_options)
