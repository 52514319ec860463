meshla_add_test(hpl_test
  SOURCES hpl_test.cpp input_test.cpp ${PROJECT_SOURCE_DIR}/apps/hpl/input.cpp
  DEPENDS meshla_hpl faulty_meshla)
target_compile_definitions(hpl_test PRIVATE
  FAULTY_MESHLA="$<TARGET_FILE:faulty_meshla>"
  HPL_CONFIGS="${PROJECT_SOURCE_DIR}/configs/hpl"
  HPL_PROGRAM="$<TARGET_FILE:meshla_hpl>")
