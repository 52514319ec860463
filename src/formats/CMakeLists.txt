find_package(ZLIB REQUIRED)
target_include_directories(meshla PRIVATE ${ZLIB_INCLUDE_DIRS})
target_link_libraries(meshla PRIVATE ZLIB::ZLIB)
target_sources(meshla PRIVATE
  encoding.cpp
  file.cpp
  gzip.cpp
  input_stream.cpp
  line_scanner.cpp
  matrix_market_entries.cpp
  matrix_market_reader.cpp
  npy_entries.cpp
  npy_reader.cpp
  reader.cpp
  text.cpp)
