weft_test(controller_test SOURCES patterns_test.cc LIBRARIES weft_controller)
