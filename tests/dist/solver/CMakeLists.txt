meshla_add_test(solver_test
  SOURCES collection_test.cpp factorizations_test.cpp krylov_test.cpp mixed_test.cpp
          repeat_test.cpp solver_test.cpp sparse_test.cpp
          ../core/operand.cpp ../core/property.cpp
  LIBRARIES meshla_test_numerics
  RANKS 7)
