target_sources(meshla PRIVATE
  dense.cpp
  exchange.cpp
  held.cpp
  product.cpp
  rows.cpp
  sparse.cpp
  state.cpp
  vector.cpp)
