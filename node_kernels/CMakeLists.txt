target_sources(meshla PRIVATE
  backends.cpp
  common/fibers.cpp
  common/incomplete_lu.cpp
  common/row_classes.cpp
  host/host_backend.cpp
  host/host_kernels.cpp
  host/sparse/analysis.cpp
  host/sparse/kernels.cpp
  host/sparse/staging.cpp
  host/sparse/tiles.cpp
  host/sparse/window_plan.cpp
  host/team.cpp
  host/tile_kernels.cpp
  host/transposition.cpp)
target_link_libraries(meshla PRIVATE Boost::context hwy::hwy OpenMP::OpenMP_CXX)

# Complex numbers need two lanes, so x86 starts at SSSE3 and not at Highway's one-lane target.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(simd_flags -mssse3 "-DHWY_DISABLED_TARGETS=~(HWY_AVX3|HWY_AVX2|HWY_SSSE3)")
else()
  set(simd_flags -DHWY_COMPILE_ONLY_STATIC)
endif()
set_source_files_properties(host/tile_kernels.cpp host/sparse/tiles.cpp TARGET_DIRECTORY meshla
  PROPERTIES COMPILE_OPTIONS "${simd_flags};-fno-math-errno;-fvisibility=hidden")

# The CUDA module, which does not link to the library, plans transpositions too.
add_library(meshla_transposition_plan OBJECT common/cycles.cpp common/transposition_plan.cpp)
set_target_properties(meshla_transposition_plan PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(meshla_transposition_plan
  PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src/include)
target_link_libraries(meshla_transposition_plan PRIVATE fmt::fmt)
target_sources(meshla PRIVATE $<TARGET_OBJECTS:meshla_transposition_plan>)

add_subdirectory(sunway)

target_sources(meshla PRIVATE cuda/module.cpp)
target_link_libraries(meshla PRIVATE ${CMAKE_DL_LIBS})
find_package(CUDAToolkit 12.3 QUIET)
option(MESHLA_CUDA "Build the CUDA backend" ${CUDAToolkit_FOUND})
set_source_files_properties(cuda/module.cpp TARGET_DIRECTORY meshla
  PROPERTIES COMPILE_DEFINITIONS MESHLA_HAS_CUDA=$<IF:$<BOOL:${MESHLA_CUDA}>,true,false>)
if(MESHLA_CUDA)
  find_package(CUDAToolkit 12.3 REQUIRED)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "The CUDA compiler")
  add_subdirectory(cuda)
endif()
