set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

find_package(MPI REQUIRED COMPONENTS C)
weft_program(bare_allreduce NO_INSTALL SOURCES bare_allreduce.cc LIBRARIES MPI::MPI_C)
target_compile_definitions(bare_allreduce PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)

foreach(name diagnosis_accuracy diagnosis_scale)
  weft_program(${name} NO_INSTALL SOURCES ${name}.cc LIBRARIES fmt::fmt weft_fabric_model)
endforeach()

weft_program(model_agents NO_INSTALL
  SOURCES model_agents.cc model_node.cc
  LIBRARIES weft_channel weft_common weft_fabric_model weft_spec)

weft_program(pattern_speed NO_INSTALL
  SOURCES pattern_speed.cc
  LIBRARIES fmt::fmt weft_pattern weft_spec)
