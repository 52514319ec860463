# meshla_add_test(<name> SOURCES <file>... [RANKS <count>...] [LIBRARIES <target>...]
#                 [DEPENDS <target>...] [TIMEOUT <seconds>])
#
# Builds the GoogleTest program <name> on meshla, fmt and tests/support, in <build>/tests/bin.
# With RANKS, its main starts MPI, and the test <name>.np<count> runs it on each count of ranks.
# DEPENDS names the programs that the tests start.
function(meshla_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIMEOUT" "SOURCES;RANKS;LIBRARIES;DEPENDS")
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT 300)
  endif()
  math(EXPR timeout "${arg_TIMEOUT} * ${MESHLA_TEST_TIME_FACTOR}")

  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE meshla_test_support ${arg_LIBRARIES})
  if(arg_DEPENDS)
    add_dependencies(${name} ${arg_DEPENDS})
  endif()

  if(arg_RANKS)
    target_link_libraries(${name} PRIVATE meshla_test_mpi_main)
    foreach(ranks IN LISTS arg_RANKS)
      add_test(NAME ${name}.np${ranks} COMMAND ${MESHLA_MPIRUN} -n ${ranks} $<TARGET_FILE:${name}>)
      set_tests_properties(${name}.np${ranks} PROPERTIES TIMEOUT ${timeout} PROCESSORS ${ranks}
        ENVIRONMENT "MPIEXEC=${MPIEXEC_EXECUTABLE};MPIEXEC_TIMEOUT=${timeout}")
    endforeach()
  else()
    target_link_libraries(${name} PRIVATE GTest::gtest_main)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT ${timeout})
  endif()
endfunction()
