# Tests of the project as a whole: its layers and its installation.
meshla_add_test(layers_test SOURCES layers_test.cpp)
target_compile_definitions(layers_test PRIVATE MESHLA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
