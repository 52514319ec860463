find_package(nlohmann_json REQUIRED)

meshla_add_test(service_test
  SOURCES service_test.cpp
  LIBRARIES nlohmann_json::nlohmann_json
  DEPENDS meshla_cli)
target_compile_definitions(service_test PRIVATE
  EXAMPLE_CLIENT="${PROJECT_SOURCE_DIR}/examples/service_client.py")

add_executable(service_bench EXCLUDE_FROM_ALL service_bench.cpp)
target_link_libraries(service_bench PRIVATE meshla fmt::fmt)
