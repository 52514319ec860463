if(MESHLA_BUILD_PROGRAMS OR MESHLA_BUILD_DROP_IN)
  find_library(MESHLA_SCALAPACK_LIBRARY NAMES libscalapack-openmpi.so libscalapack.so REQUIRED
    DOC "The shared ScaLAPACK library to compare with, and to forward calls to")
endif()

if(MESHLA_BUILD_PROGRAMS)
  add_subdirectory(cli)
  add_subdirectory(reference)
  add_subdirectory(bench)
  add_subdirectory(validate)
  add_subdirectory(service)
  add_subdirectory(hpl)
endif()

if(MESHLA_BUILD_DROP_IN)
  add_subdirectory(scalapack)
endif()
