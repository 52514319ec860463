# Tests of the backends.
meshla_add_test(fibers_test SOURCES common/fibers_test.cpp)

meshla_add_test(conformance_test
  SOURCES conformance.cpp backend_test.cpp entrywise_test.cpp factor_test.cpp product_test.cpp
          sparse_patterns.cpp sparse_product_test.cpp sparse_vectors_test.cpp
          transposition_test.cpp
  LIBRARIES meshla_test_numerics OpenMP::OpenMP_CXX)
# Some variants have more threads than a small machine has cores.
set_tests_properties(conformance_test PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)

add_subdirectory(sunway)
add_subdirectory(cuda)
