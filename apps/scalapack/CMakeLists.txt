add_library(meshla_scalapack SHARED blacs.cpp dispatch.cpp entry_points.cpp request.cpp)
add_library(meshla::scalapack ALIAS meshla_scalapack)
set_target_properties(meshla_scalapack PROPERTIES EXPORT_NAME scalapack CXX_VISIBILITY_PRESET hidden)
# Forwarded calls need the real ScaLAPACK even in a program that does not load it itself.
target_link_options(meshla_scalapack PRIVATE LINKER:--no-as-needed)
target_link_libraries(meshla_scalapack
  PRIVATE meshla::meshla fmt::fmt ${MESHLA_SCALAPACK_LIBRARY} ${CMAKE_DL_LIBS})

install(TARGETS meshla_scalapack EXPORT meshlaTargets)
