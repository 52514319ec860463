find_package(nlohmann_json REQUIRED)
meshla_add_test(sunway_test
  SOURCES emulator_test.cpp kernels_test.cpp model_test.cpp program_test.cpp sparse_test.cpp
          ../sparse_patterns.cpp
  LIBRARIES meshla_test_numerics nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX
  DEPENDS meshla_cli sunway_tutorial)
set_property(SOURCE program_test.cpp PROPERTY COMPILE_DEFINITIONS
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" TUTORIAL_PROGRAM="$<TARGET_FILE:sunway_tutorial>")
