# Compiled in every build, so that the linters see it.
add_library(weft_grpc_order OBJECT grpc_order.cc)
target_link_libraries(weft_grpc_order PRIVATE weft_settings gRPC::grpc)

if(CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  target_link_libraries(weftd PRIVATE weft_grpc_order)
endif()
