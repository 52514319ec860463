add_library(meshla_test_support STATIC files.cpp program.cpp)
target_link_libraries(meshla_test_support PUBLIC meshla fmt::fmt GTest::gmock GTest::gtest)
set_property(SOURCE program.cpp PROPERTY COMPILE_DEFINITIONS
  MESHLA_PROGRAM="${MESHLA_PROGRAM}"
  MESHLA_MPIRUN="${MESHLA_MPIRUN}"
  MESHLA_MPIEXEC="${MPIEXEC_EXECUTABLE}"
  MESHLA_TEST_TIME_FACTOR=${MESHLA_TEST_TIME_FACTOR})

add_library(meshla_test_numerics STATIC
  dense.cpp factor_checks.cpp guarded_array.cpp late_backend.cpp random.cpp)
target_link_libraries(meshla_test_numerics PUBLIC meshla_test_support)
# The reference loops take most of the time of the numerical tests.
set_property(SOURCE dense.cpp factor_checks.cpp guarded_array.cpp random.cpp PROPERTY COMPILE_OPTIONS
  $<$<CONFIG:Release>:-O3> $<$<CONFIG:RelWithDebInfo>:-O2> $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)

add_library(meshla_test_mpi_main STATIC mpi_main.cpp)
target_link_libraries(meshla_test_mpi_main PUBLIC meshla_test_support)

add_executable(failing_ranks failing_ranks.cpp)
target_link_libraries(failing_ranks PRIVATE meshla_test_mpi_main)
meshla_add_test(support_test SOURCES support_test.cpp DEPENDS failing_ranks)
target_compile_definitions(support_test PRIVATE FAILING_RANKS="$<TARGET_FILE:failing_ranks>")
