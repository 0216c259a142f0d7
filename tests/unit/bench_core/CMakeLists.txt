weft_test(bench_core_test
  SOURCES formats_test.cc host_test.cc pattern_test.cc sampling_test.cc spec_test.cc
          ${PROJECT_SOURCE_DIR}/bench_core/mpi/host_memory.cc
  LIBRARIES weft_formats weft_pattern weft_sweep weft_sweep_flags)

# For tests/bench.
find_package(MPI REQUIRED COMPONENTS C)
add_library(faulty_mpi MODULE ${PROJECT_SOURCE_DIR}/tests/bench/faulty_mpi.cc)
target_link_libraries(faulty_mpi PRIVATE weft_settings MPI::MPI_C)
target_compile_definitions(faulty_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
set_target_properties(faulty_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# For tests/gpu_check, whose folder has the layout of an installation.
if(TARGET weft_kernels)
  find_package(CUDAToolkit REQUIRED QUIET)
  add_executable(kernel-check ${PROJECT_SOURCE_DIR}/tests/gpu_check/kernel_check.cc)
  target_link_libraries(kernel-check PRIVATE
    weft_cuda_headers weft_kernels weft_pattern weft_spec CUDA::cudart fmt::fmt)
  target_link_options(kernel-check PRIVATE LINKER:--enable-new-dtags)
  set_target_properties(kernel-check PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN/../lib/weft" INSTALL_RPATH_USE_LINK_PATH ON)
endif()
