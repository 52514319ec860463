find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(meshla_cli
  command_line.cpp
  commands.cpp
  context.cpp
  info.cpp
  main.cpp
  progress.cpp
  record.cpp
  solve.cpp)
set_target_properties(meshla_cli PROPERTIES OUTPUT_NAME meshla)
target_compile_definitions(meshla_cli PRIVATE MESHLA_VERSION="${PROJECT_VERSION}")
target_link_libraries(meshla_cli
  PRIVATE meshla::meshla CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json spdlog::spdlog)

# Neither is on any timed path, and optimizing their libraries doubles the time to compile them.
set_source_files_properties(command_line.cpp record.cpp PROPERTIES COMPILE_OPTIONS -O0)

install(TARGETS meshla_cli)
