add_library(faulty_meshla MODULE faulty_meshla.cpp)
target_link_libraries(faulty_meshla PRIVATE meshla::meshla ${CMAKE_DL_LIBS})

add_library(mock_drop_in MODULE mock_drop_in.cpp)
target_link_options(mock_drop_in PRIVATE LINKER:--no-as-needed)
target_link_libraries(mock_drop_in PRIVATE ${MESHLA_SCALAPACK_LIBRARY})
set_target_properties(faulty_meshla mock_drop_in PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

find_package(nlohmann_json REQUIRED)
meshla_add_test(peers_test
  SOURCES peers_test.cpp
          peer_search_test.cpp
          ${PROJECT_SOURCE_DIR}/apps/bench/peer_search.cpp
          ${PROJECT_SOURCE_DIR}/apps/bench/problem.cpp
  LIBRARIES nlohmann_json::nlohmann_json
  DEPENDS meshla_cli faulty_meshla mock_drop_in)
set_property(SOURCE peers_test.cpp PROPERTY COMPILE_DEFINITIONS
  FAULTY_MESHLA="$<TARGET_FILE:faulty_meshla>"
  MOCK_DROP_IN="$<TARGET_FILE:mock_drop_in>")
