# The kernels run on the CPU in every build, with or without CUDA.
target_sources(conformance_test PRIVATE launch_test.cpp sheets_test.cpp simt.cpp stand_in.cpp
  ${PROJECT_SOURCE_DIR}/node_kernels/cuda/sparse/layouts.cpp)

meshla_add_test(device_messages_test SOURCES device_messages_test.cpp
  LIBRARIES meshla_test_numerics RANKS 4)
set_target_properties(device_messages_test PROPERTIES ENABLE_EXPORTS ON)

meshla_add_test(cuda_ranks_test SOURCES ranks_test.cpp RANKS 3)
set_tests_properties(cuda_ranks_test.np3 PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")
meshla_add_test(cuda_no_device_test SOURCES no_device_test.cpp DEPENDS meshla_cli)
if(TARGET meshla_cuda)
  foreach(test conformance_test cuda_ranks_test cuda_no_device_test)
    add_dependencies(${test} meshla_cuda)
  endforeach()
endif()
