target_sources(meshla PRIVATE
  condition.cpp
  factorizations.cpp
  hermitian.cpp
  norms.cpp
  residual.cpp
  scaled_factors.cpp
  scaling.cpp
  solver.cpp)
