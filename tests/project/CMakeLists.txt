# Tests of the project as a whole: its layers and its installation.
meshla_add_test(layers_test SOURCES layers_test.cpp)
target_compile_definitions(layers_test PRIVATE MESHLA_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# The drop-in's page uses Debian's name for ScaLAPACK, and a sanitized library cannot be preloaded.
set(pages service.md sparse.md sunway.md transpose.md)
find_library(MESHLA_DEBIAN_SCALAPACK scalapack-openmpi)
if(MESHLA_DEBIAN_SCALAPACK AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  list(APPEND pages drop-in.md)
endif()
add_test(NAME manual_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_manual.sh
  ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${pages})
math(EXPR timeout "300 * ${MESHLA_TEST_TIME_FACTOR}")
set_tests_properties(manual_test PROPERTIES
  TIMEOUT ${timeout} ENVIRONMENT "MPIEXEC=${MPIEXEC_EXECUTABLE}")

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
