add_library(scalapack_calls INTERFACE)
target_compile_definitions(scalapack_calls INTERFACE MESHLA_DROP_IN="$<TARGET_FILE:meshla_scalapack>")
target_link_libraries(scalapack_calls INTERFACE ${MESHLA_SCALAPACK_LIBRARY} ${CMAKE_DL_LIBS})

add_executable(drop_in_calls calls_test.cpp)
target_link_libraries(drop_in_calls PRIVATE scalapack_calls meshla_test_mpi_main meshla_test_numerics)

enable_language(Fortran)
add_executable(drop_in_c ${PROJECT_SOURCE_DIR}/examples/drop_in.c)
add_executable(drop_in_fortran ${PROJECT_SOURCE_DIR}/examples/drop_in.f90)
target_link_libraries(drop_in_c PRIVATE meshla_scalapack ${MESHLA_SCALAPACK_LIBRARY} MPI::MPI_CXX m)
target_link_libraries(drop_in_fortran PRIVATE meshla_scalapack ${MESHLA_SCALAPACK_LIBRARY})

find_package(nlohmann_json REQUIRED)
set(MESHLA_SCALAPACK_TESTERS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/scalapack/openmpi-tests
  CACHE PATH "The folder with ScaLAPACK's test programs, such as xdlu")
meshla_add_test(drop_in_test SOURCES programs_test.cpp LIBRARIES nlohmann_json::nlohmann_json
  DEPENDS drop_in_calls drop_in_c drop_in_fortran meshla_scalapack TIMEOUT 600)
# ScaLAPACK's testers were built without the sanitizer, whose runtime has to come first.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libasan.so
    OUTPUT_VARIABLE sanitizer_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(APPEND sanitizer_runtime :)
endif()
target_compile_definitions(drop_in_test PRIVATE
  MESHLA_DROP_IN="${sanitizer_runtime}$<TARGET_FILE:meshla_scalapack>"
  MESHLA_SCALAPACK_TESTERS="${MESHLA_SCALAPACK_TESTERS}"
  DROP_IN_CALLS="$<TARGET_FILE:drop_in_calls>"
  C_EXAMPLE="$<TARGET_FILE:drop_in_c>"
  FORTRAN_EXAMPLE="$<TARGET_FILE:drop_in_fortran>")
