set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

# weft_proto(NAME FILES ... [GRPC] [USES ...]): a library of messages, or of their services.
function(weft_proto name)
  cmake_parse_arguments(ARG "GRPC" "" "FILES;USES" ${ARGN})
  list(TRANSFORM ARG_FILES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  add_library(${name} STATIC)
  target_include_directories(${name} SYSTEM PUBLIC ${generated})
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf ${ARG_USES})
  target_compile_options(${name} PRIVATE -O1)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
  if(ARG_GRPC)
    target_link_libraries(${name} PUBLIC gRPC::grpc++)
    set(language LANGUAGE grpc GENERATE_EXTENSIONS .grpc.pb.h .grpc.pb.cc
      PLUGIN "protoc-gen-grpc=\$<TARGET_FILE:gRPC::grpc_cpp_plugin>")
  endif()
  protobuf_generate(TARGET ${name} PROTOS ${ARG_FILES} PROTOC_OUT_DIR ${generated} ${language})
endfunction()

weft_proto(weft_proto_sweep FILES weft/v1/sweep.proto)
weft_proto(weft_proto_node FILES weft/v1/node.proto USES weft_proto_sweep)
weft_proto(weft_proto_diagnosis FILES weft/v1/diagnosis.proto USES weft_proto_sweep)
weft_proto(weft_proto_task FILES weft/v1/task.proto USES weft_proto_node)
weft_proto(weft_proto_api
  FILES weft/v1/agent.proto weft/v1/operator.proto weft/v1/services.proto weft/v1/store.proto
  USES weft_proto_diagnosis weft_proto_task)
weft_proto(weft_proto_services GRPC FILES weft/v1/services.proto USES weft_proto_api)
