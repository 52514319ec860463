# ScaLAPACK is loaded at run time, not linked: other commands must not start its BLAS's threads.
target_sources(meshla_cli PRIVATE library.cpp scalapack.cpp)
target_compile_definitions(meshla_cli
  PRIVATE MESHLA_SCALAPACK_LIBRARY="${MESHLA_SCALAPACK_LIBRARY}")
target_link_libraries(meshla_cli PRIVATE ${CMAKE_DL_LIBS})
