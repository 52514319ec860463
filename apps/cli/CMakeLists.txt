find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# All of a program but its commands, which it lists in its own make_commands().
add_library(meshla_frame OBJECT command_line.cpp context.cpp main.cpp progress.cpp record.cpp)
target_compile_definitions(meshla_frame PUBLIC MESHLA_VERSION="${PROJECT_VERSION}")
target_link_libraries(meshla_frame
  PUBLIC meshla::meshla fmt::fmt spdlog::spdlog
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(meshla_cli commands.cpp info.cpp solve.cpp solve_plan.cpp solve_report.cpp
  transpose.cpp)
set_target_properties(meshla_cli PROPERTIES OUTPUT_NAME meshla)
target_link_libraries(meshla_cli PRIVATE meshla_frame)

# It is on no timed path, and optimizing CLI11 doubles the time to compile it.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

install(TARGETS meshla_cli)
