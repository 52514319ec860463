# Tests of the project as a whole: its layers and its installation.
meshla_add_test(layers_test SOURCES layers_test.cpp)
target_compile_definitions(layers_test PRIVATE MESHLA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# The consumer needs the compiler, the MPI and the sanitizers of this build.
set(settings ${CMAKE_CURRENT_BINARY_DIR}/consumer_settings.cmake)
file(WRITE ${settings} "")
foreach(name CMAKE_GENERATOR CMAKE_MAKE_PROGRAM CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS MPI_CXX_COMPILER)
  file(APPEND ${settings} "set(${name} [[${${name}}]] CACHE INTERNAL \"\")\n")
endforeach()

meshla_add_test(install_test SOURCES install_test.cpp DEPENDS meshla_cli meshla_hpl)
target_compile_definitions(install_test PRIVATE
  CMAKE_COMMAND="${CMAKE_COMMAND}"
  COMPILER_FLAGS="${CMAKE_CXX_FLAGS}"
  MPI_COMPILER="${MPI_CXX_COMPILER}"
  LIBRARY_DIR="${CMAKE_INSTALL_LIBDIR}"
  CONSUMER_DIR="${CMAKE_CURRENT_SOURCE_DIR}/consumer"
  CONSUMER_SETTINGS="${settings}"
  MESHLA_BINARY_DIR="${PROJECT_BINARY_DIR}")
