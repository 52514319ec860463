find_package(GTest CONFIG REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/AddTest.cmake)

set(MESHLA_TEST_TIME_FACTOR 1 CACHE STRING "A whole factor on the time limits of the tests")
set(MESHLA_MPIRUN ${PROJECT_SOURCE_DIR}/scripts/mpirun.sh)
set(MESHLA_PROGRAM ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/meshla)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

# Tests take longer to compile than to run.
add_compile_options($<$<CONFIG:Release>:-O1>)

add_subdirectory(support)
add_subdirectory(src)
add_subdirectory(node_kernels)
add_subdirectory(dist)
add_subdirectory(apps)
add_subdirectory(cluster)
add_subdirectory(project)
