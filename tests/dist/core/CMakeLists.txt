meshla_add_test(dist_core_test
  SOURCES axis_test.cpp blas_test.cpp factor_test.cpp grid_test.cpp inverse_test.cpp limits_test.cpp
          matrix_test.cpp operand.cpp property.cpp transpose_test.cpp
  LIBRARIES meshla_test_numerics
  RANKS 7
  TIMEOUT 600)

add_executable(thread_probe thread_probe.cpp)
target_link_libraries(thread_probe PRIVATE meshla)
meshla_add_test(threads_test SOURCES threads_test.cpp DEPENDS thread_probe)
target_compile_definitions(threads_test PRIVATE THREAD_PROBE="$<TARGET_FILE:thread_probe>")
