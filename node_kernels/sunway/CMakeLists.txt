target_sources(meshla PRIVATE
  backend.cpp
  mesh_kernels.cpp
  study.cpp
  transposition.cpp
  emulator/checks.cpp
  emulator/core.cpp
  emulator/cpe.cpp
  emulator/ensemble_tiles.cpp
  emulator/mesh.cpp
  emulator/model.cpp
  emulator/replay.cpp
  emulator/tiles.cpp
  emulator/trace.cpp
  kernels/cpe_blas.cpp
  kernels/gemm.cpp
  kernels/gemm_plan.cpp
  kernels/panels.cpp
  kernels/reductions.cpp
  kernels/row_swaps.cpp
  kernels/streaming.cpp
  kernels/triangular.cpp
  sparse/product.cpp
  sparse/stream_layout.cpp
  sparse/vectors.cpp)
target_include_directories(meshla PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
install(DIRECTORY include/ TYPE INCLUDE)

meshla_build_in(sunway_model)

# The emulator is many small calls, which -O3 only makes slower to compile.
get_target_property(sources meshla SOURCES)
list(FILTER sources INCLUDE REGEX "/node_kernels/sunway/")
set_source_files_properties(${sources} TARGET_DIRECTORY meshla PROPERTIES COMPILE_OPTIONS
  "-fno-semantic-interposition;$<$<CONFIG:Release>:-O2>")
# Clang warns when it cannot vectorize an `omp simd` loop for one of the scalar types.
set_property(SOURCE emulator/ensemble_tiles.cpp TARGET_DIRECTORY meshla
  APPEND PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
