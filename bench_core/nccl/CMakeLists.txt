option(WEFT_NCCL "Build the NCCL backend where there is a CUDA Toolkit" ON)
if(WEFT_NCCL)
  find_package(CUDAToolkit 12 QUIET)
endif()
if(NOT CUDAToolkit_FOUND)
  message(STATUS "Weft: no CUDA Toolkit 12 or later, so the NCCL backend is not built")
  return()
endif()
set(nccl_hints ${NCCL_HOME} $ENV{NCCL_HOME} ${CUDAToolkit_TARGET_DIR} ${CUDAToolkit_BIN_DIR}/..)
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${nccl_hints} PATH_SUFFIXES include)
find_library(NCCL_LIBRARY NAMES nccl libnccl.so.2 HINTS ${nccl_hints} PATH_SUFFIXES lib lib64)
if(NOT NCCL_INCLUDE_DIR OR NOT NCCL_LIBRARY)
  message(STATUS "Weft: no NCCL (set NCCL_HOME), so the NCCL backend is not built")
  return()
endif()
message(STATUS "Weft: building the NCCL backend with CUDA ${CUDAToolkit_VERSION}")

# Machine code for each family that clusters run, since a driver older than the toolkit cannot
# compile its PTX, and PTX for every other GPU from sm_75 on.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75 80-real 90-real)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real)
  endif()
endif()
if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
enable_language(CUDA)

add_library(weft_cuda_headers INTERFACE)
target_include_directories(weft_cuda_headers SYSTEM INTERFACE
  ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
set_target_properties(weft_cuda_headers PROPERTIES CUDA_MAJOR ${CUDAToolkit_VERSION_MAJOR})

add_library(weft_kernels SHARED kernels.cu)
target_link_libraries(weft_kernels PRIVATE weft_settings)
target_link_options(weft_kernels PRIVATE LINKER:--enable-new-dtags)
set_target_properties(weft_kernels PROPERTIES
  CUDA_STANDARD 17  # CMake 3.25 knows no flag for 20
  CUDA_RUNTIME_LIBRARY Shared UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN;${CUDAToolkit_LIBRARY_DIR}")
install(TARGETS weft_kernels LIBRARY DESTINATION lib/weft)

weft_backend(weft_nccl
  SOURCES api.cc buffer.cc collectives.cc control.cc nccl_backend.cc team.cc timing.cc
  LIBRARIES weft_cuda_headers weft_kernels CUDA::cudart ${NCCL_LIBRARY} ${CMAKE_DL_LIBS})
