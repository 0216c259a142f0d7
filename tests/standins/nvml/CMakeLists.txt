set(directory ${PROJECT_BINARY_DIR}/standins/nvml)

add_library(standin_nvml SHARED standin_nvml.cc)
target_link_libraries(standin_nvml PRIVATE weft_settings)
set_target_properties(standin_nvml PROPERTIES
  OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${directory})

add_library(standin_nccl_version SHARED standin_nccl_version.cc)
target_link_libraries(standin_nccl_version PRIVATE weft_settings)
set_target_properties(standin_nccl_version PROPERTIES
  OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${directory}/nccl-version-only)

add_executable(standin-kubelet standin_kubelet.cc)
target_link_libraries(standin-kubelet PRIVATE weft_settings gRPC::grpc++)
target_compile_options(standin-kubelet PRIVATE -O0)
set_target_properties(standin-kubelet PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${directory})
