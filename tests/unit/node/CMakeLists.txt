weft_test(node_test
  SOURCES nccl_log_test.cc rails_test.cc signs_test.cc
  LIBRARIES weft_node)

# In bin, where it finds weft-inspect.
weft_program(weft-node-driver NO_INSTALL
  SOURCES driver.cc
  LIBRARIES weft_node weft_options)
target_compile_options(weft-node-driver PRIVATE -O0)
