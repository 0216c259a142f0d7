set(generated ${PROJECT_BINARY_DIR}/generated/daemon/node)
file(MAKE_DIRECTORY ${generated})
add_library(weft_node_messages STATIC)
target_include_directories(weft_node_messages SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(weft_node_messages PUBLIC protobuf::libprotobuf)
target_compile_options(weft_node_messages PRIVATE -O1)
set_target_properties(weft_node_messages PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
protobuf_generate(TARGET weft_node_messages PROTOS kubelet.proto local.proto
  PROTOC_OUT_DIR ${generated})

weft_library(weft_node
  SOURCES
    environment.cc facts.cc files.cc flags.cc gpu_watch.cc hold.cc hold_files.cc inspector.cc
    inventory.cc kubelet.cc layout.cc ledger.cc nccl_log.cc node.cc pci.cc ports.cc rails.cc render.cc
    port_errors.cc run_dir.cc signs.cc slurm.cc survey.cc tripwire.cc workers.cc
  PUBLIC weft_common weft_proto_node weft_node_messages
  PRIVATE weft_options weft_topology absl::strings gRPC::grpc++)
# It mostly waits, and the optimiser would spend its time on CLI11 and gRPC.
target_compile_options(weft_node PRIVATE -O1)
set_target_properties(weft_node PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

weft_program(weft-inspect
  SOURCES inspect/gpus.cc inspect/main.cc
  LIBRARIES weft_node_messages fmt::fmt ${CMAKE_DL_LIBS})
add_dependencies(weft_node weft-inspect)
