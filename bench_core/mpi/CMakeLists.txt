find_package(MPI REQUIRED COMPONENTS C)

weft_backend(weft_mpi
  SOURCES arithmetic.cc collectives.cc host_memory.cc mpi_backend.cc runtime.cc
  LIBRARIES MPI::MPI_C weft_pattern)
target_compile_definitions(weft_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
# At -O2, GCC leaves loops of unknown length scalar.
target_compile_options(weft_mpi PRIVATE -O3)
