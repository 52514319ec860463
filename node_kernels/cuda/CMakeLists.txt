# The modules that libmeshla loads on demand. Nothing else links to CUDA.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  # Later devices compile the PTX of sm_90 when they first run it.
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
enable_language(CUDA)
# CMake learned this flag in 3.25.2.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)

add_library(meshla_cuda_runtime OBJECT runtime.cpp)
target_include_directories(meshla_cuda_runtime
  PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src/include)
target_link_libraries(meshla_cuda_runtime PUBLIC CUDA::cudart_static CUDA::cublas fmt::fmt)

add_library(meshla_cuda_kernels OBJECT cuda_kernels.cu sparse/kernels.cu)
target_include_directories(meshla_cuda_kernels
  PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src/include)
# In place of the C++ compiler's options. Warning 554 is about View<const T>'s conversion to itself.
set_property(TARGET meshla_cuda_kernels PROPERTY COMPILE_OPTIONS
  --expt-relaxed-constexpr -diag-suppress=554
  $<$<BOOL:${MESHLA_WARNINGS_AS_ERRORS}>:-Werror=all-warnings>)

add_library(meshla_cuda MODULE cuda_backend.cpp sparse/layouts.cpp ../common/row_classes.cpp)
target_link_libraries(meshla_cuda PRIVATE meshla_cuda_runtime meshla_cuda_kernels)
target_sources(meshla_cuda PRIVATE copy_peer.cpp)
target_link_libraries(meshla_cuda PRIVATE meshla_transposition_plan)
install(TARGETS meshla_cuda DESTINATION ${CMAKE_INSTALL_LIBDIR})

set(peers cusolver)
# The peer is given its analysis step, which came with 12.4.
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.4)
  list(APPEND peers cusparse)
endif()
foreach(peer ${peers})
  if(TARGET CUDA::${peer})
    add_library(meshla_${peer} MODULE ${peer}_peer.cpp)
    target_link_libraries(meshla_${peer} PRIVATE meshla_cuda_runtime CUDA::${peer})
    install(TARGETS meshla_${peer} DESTINATION ${CMAKE_INSTALL_LIBDIR})
  endif()
endforeach()
