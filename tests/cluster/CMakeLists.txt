# What a cluster would show, on one machine. The settings are Open MPI's.
add_library(strict_mpi MODULE strict_mpi.cpp)
target_include_directories(strict_mpi SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
set_target_properties(strict_mpi PROPERTIES
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# It is preloaded into shells too.
target_compile_options(strict_mpi PRIVATE -fno-sanitize=all)
target_link_options(strict_mpi PRIVATE -fno-sanitize=all)

# Runs some tests of a program again, over TCP, with no buffering and no shared memory.
function(add_test_apart program ranks filter)
  set(launcher ${CMAKE_CURRENT_SOURCE_DIR}/apart.sh $<TARGET_FILE:strict_mpi>)
  if(ranks GREATER 0)
    list(APPEND launcher ${MESHLA_MPIRUN} -n ${ranks})
  endif()
  add_test(NAME ${program}.apart
    COMMAND ${launcher} $<TARGET_FILE:${program}> --gtest_filter=${filter})
  math(EXPR timeout "120 * ${MESHLA_TEST_TIME_FACTOR}")
  set_tests_properties(${program}.apart PROPERTIES TIMEOUT ${timeout} PROCESSORS 2
    ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE} FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()

add_test_apart(dist_core_test 4 "*FactorsLargeMatrices/tuned:*TransposesInWideBlocks/tuned")
add_test_apart(solver_test 4 "Sparse.Generators*:Krylov.SolverTurnsDense*")
add_test_apart(io_test 3 "RoundTrip.FullSized*:Read.Coordinates*")
add_test_apart(service_test 0 "*WakesRanksWithoutSharedMemory*")
add_test_apart(drop_in_test 0 "*ServesTheExamples*")
add_test_apart(hpl_test 0 "*RunsEachGrid*")

# A sanitizer's own memory would fail the check.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME scale_check COMMAND ${PROJECT_SOURCE_DIR}/scripts/scale-check.sh --quick 4 16)
  math(EXPR timeout "300 * ${MESHLA_TEST_TIME_FACTOR}")
  set_tests_properties(scale_check PROPERTIES TIMEOUT ${timeout} RUN_SERIAL ON
    ENVIRONMENT "MPIEXEC=${MPIEXEC_EXECUTABLE};MESHLA_BIN=$<TARGET_FILE_DIR:meshla_cli>")
endif()
