find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)

add_subdirectory(fuzz)
add_subdirectory(standins)
add_subdirectory(unit/bench_core)
add_subdirectory(unit/common)
add_subdirectory(unit/diagnosis)
add_subdirectory(unit/node)
