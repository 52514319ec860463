target_sources(meshla PRIVATE
  generator.cpp
  read.cpp
  read_array.cpp
  read_coordinates.cpp
  read_sparse.cpp
  shared_reader.cpp
  sparse_generator.cpp
  write.cpp)
