target_sources(meshla_cli PRIVATE
  bench.cpp
  contender.cpp
  cusparse_peer.cpp
  ensemble.cpp
  everything.cpp
  front_ends.cpp
  memory_watch.cpp
  mesh_comparison.cpp
  mkl_peer.cpp
  peer_search.cpp
  problem.cpp
  programme.cpp
  race.cpp
  report.cpp
  selection.cpp
  sparse_bench.cpp
  sparse_input.cpp
  sparse_product.cpp
  sparse_solve.cpp
  transposition.cpp
  workload.cpp)
# Loaded at run time.
add_dependencies(meshla_cli meshla_scalapack)

# Apart, so that the rest of the program is compiled without OpenMP and Eigen.
add_library(meshla_sparse_race OBJECT bandwidth.cpp sparse_race.cpp transposition_rivals.cpp)
target_link_libraries(meshla_sparse_race
  PRIVATE meshla::meshla fmt::fmt spdlog::spdlog OpenMP::OpenMP_CXX)
target_link_libraries(meshla_cli PRIVATE meshla_sparse_race)

# The sparse peers are optional.
find_package(Eigen3 QUIET NO_MODULE)
if(TARGET Eigen3::Eigen)
  target_sources(meshla_sparse_race PRIVATE eigen_peer.cpp)
  target_compile_definitions(meshla_sparse_race PRIVATE MESHLA_HAS_EIGEN)
  target_link_libraries(meshla_sparse_race PRIVATE Eigen3::Eigen)
endif()

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(PETSC QUIET IMPORTED_TARGET PETSc)
endif()
if(PETSC_FOUND)
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES PkgConfig::PETSC MPI::MPI_CXX)
  check_cxx_source_compiles("#include <petscsys.h>
    int main() { PetscScalar* scalar = (double*)0; PetscInt* index = (int*)0; return scalar || index; }"
    PETSC_HAS_DOUBLES_AND_32_BIT_INDICES)
endif()
if(PETSC_FOUND AND PETSC_HAS_DOUBLES_AND_32_BIT_INDICES)
  # A module, so that no other command loads PETSc and its BLAS.
  add_library(meshla_petsc MODULE petsc_peer.cpp)
  target_link_libraries(meshla_petsc PRIVATE meshla::meshla PkgConfig::PETSC)
  add_dependencies(meshla_cli meshla_petsc)
  install(TARGETS meshla_petsc DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
