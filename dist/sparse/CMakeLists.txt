target_sources(meshla PRIVATE
  dense.cpp
  dense_rows.cpp
  exchange.cpp
  held.cpp
  product.cpp
  rows.cpp
  sparse.cpp
  state.cpp
  vector.cpp)
