target_sources(meshla PRIVATE
  condition.cpp
  direct_solver.cpp
  factorizations.cpp
  hermitian.cpp
  mixed_factors.cpp
  norms.cpp
  refinement.cpp
  report.cpp
  residual.cpp
  scaled_factors.cpp
  scaling.cpp
  solver.cpp)
