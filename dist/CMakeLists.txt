target_sources(meshla PRIVATE
  communicator.cpp
  grid.cpp
  matrix.cpp
  threads.cpp
  transfer.cpp
  blas/blas.cpp
  blas/product.cpp
  blas/row_swaps.cpp
  blas/triangular.cpp
  factor/cholesky.cpp
  factor/lu.cpp
  factor/qr.cpp
  factor/qr_tree.cpp
  factor/reflectors.cpp
  factor/steps.cpp)
add_subdirectory(io)
add_subdirectory(solver)
