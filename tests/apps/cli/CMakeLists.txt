find_package(nlohmann_json REQUIRED)

add_executable(progress_probe progress_probe.cpp ${PROJECT_SOURCE_DIR}/apps/cli/progress.cpp)
target_include_directories(progress_probe PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(progress_probe PRIVATE fmt::fmt)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples examples)

meshla_add_test(cli_test
  SOURCES cli_test.cpp fault_test.cpp
  LIBRARIES nlohmann_json::nlohmann_json
  DEPENDS meshla_cli meshla_hpl progress_probe random_diffusion solve_system)
target_compile_definitions(cli_test PRIVATE
  EXAMPLE_RANDOM_DIFFUSION="$<TARGET_FILE:random_diffusion>"
  EXAMPLE_SOLVE_SYSTEM="$<TARGET_FILE:solve_system>"
  FAULT_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/fault.sh"
  FULL_DISK_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/full_disk.sh"
  HPL_PROGRAM="$<TARGET_FILE:meshla_hpl>"
  MESHLA_MPIRUN="${MESHLA_MPIRUN}"
  PROGRESS_PROBE="$<TARGET_FILE:progress_probe>")
