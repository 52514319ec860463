target_sources(meshla PRIVATE
  generator.cpp
  read.cpp
  read_array.cpp
  read_coordinates.cpp
  shared_reader.cpp
  write.cpp)
