# Loaded at run time, not linked: the other commands must not start the threads of its BLAS.
find_library(MESHLA_SCALAPACK_LIBRARY NAMES libscalapack-openmpi.so libscalapack.so REQUIRED
  DOC "The shared ScaLAPACK library that validate and bench compare with")

target_sources(meshla_cli PRIVATE library.cpp scalapack.cpp)
target_compile_definitions(meshla_cli
  PRIVATE MESHLA_SCALAPACK_LIBRARY="${MESHLA_SCALAPACK_LIBRARY}")
target_link_libraries(meshla_cli PRIVATE ${CMAKE_DL_LIBS})
