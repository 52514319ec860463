target_sources(meshla PRIVATE
  condition.cpp
  direct_solver.cpp
  factorizations.cpp
  hermitian.cpp
  norms.cpp
  report.cpp
  residual.cpp
  scaled_factors.cpp
  scaling.cpp
  solver.cpp)
