# Test doubles for the libraries under the NCCL backend; see ../README.md. They are never installed.
if(NOT TARGET weft_nccl)
  return()
endif()
get_target_property(cuda_major weft_cuda_headers CUDA_MAJOR)
add_custom_target(weft_cuda_standins)

function(cuda_standin name)
  cmake_parse_arguments(ARG "" "FILE;SOVERSION" "SOURCES;LIBRARIES" ${ARGN})
  add_library(${name} SHARED ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE weft_settings weft_cuda_headers ${ARG_LIBRARIES})
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME ${ARG_FILE} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standins)
  if(ARG_SOVERSION)
    set_target_properties(${name} PROPERTIES SUFFIX .so.${ARG_SOVERSION})
  endif()
  add_dependencies(weft_cuda_standins ${name})
endfunction()

cuda_standin(standin_cudart FILE cudart SOVERSION ${cuda_major}
  SOURCES cudart_memory.cc cudart_streams.cc node.cc)
# The real runtime's symbols carry its file name as their version.
target_link_options(standin_cudart PRIVATE LINKER:--default-symver)

weft_library(standin_reference SOURCES reference.cc PUBLIC weft_cuda_headers)
# Repeated operations in place overflow, as they do on a GPU.
target_compile_options(standin_reference PRIVATE -fwrapv -O3)

cuda_standin(standin_nccl FILE nccl SOVERSION 2
  SOURCES board.cc nccl.cc transfer.cc LIBRARIES standin_cudart standin_reference)
cuda_standin(standin_kernels FILE weft_kernels
  SOURCES kernels.cc LIBRARIES standin_cudart weft_pattern)
if(EXISTS ${CUDAToolkit_BIN_DIR}/../include/cublas_v2.h)
  cuda_standin(standin_cublas FILE cublas SOVERSION ${cuda_major}
    SOURCES cublas.cc LIBRARIES standin_cudart)
endif()
