cmake_minimum_required(VERSION 3.22)
project(meshla VERSION 0.1.0 DESCRIPTION "A distributed linear solver" LANGUAGES C CXX)

include(CMakeDependentOption)
option(MESHLA_BUILD_PROGRAMS "Build meshla and meshla-hpl" ${PROJECT_IS_TOP_LEVEL})
option(MESHLA_BUILD_DROP_IN "Build the ScaLAPACK drop-in" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(MESHLA_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL}
  "MESHLA_BUILD_PROGRAMS;MESHLA_BUILD_DROP_IN" OFF)
option(MESHLA_WARNINGS_AS_ERRORS "Stop the build at a compiler warning" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  # The build type is the parent's to choose, but without one the kernels would be unoptimized.
  string(PREPEND CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${MESHLA_WARNINGS_AS_ERRORS}>:-Werror>)

# Installed programs find the library beside them, and the very MPI that they were built with.
include(GNUInstallDirs)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
list(APPEND CMAKE_INSTALL_RPATH $ORIGIN/${bin_to_lib})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Boost CONFIG REQUIRED COMPONENTS context)
find_package(hwy REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)

add_library(meshla SHARED)
add_library(meshla::meshla ALIAS meshla)
set_target_properties(meshla PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(meshla PUBLIC cxx_std_20)
# Ahead of the folders of a parent project, which may have a src/ of its own.
target_include_directories(meshla BEFORE
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src/include>
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/dist/include>
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(meshla PUBLIC MPI::MPI_CXX PRIVATE fmt::fmt spdlog::spdlog)

add_subdirectory(src)
add_subdirectory(node_kernels)
add_subdirectory(dist)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  include(cmake/Sanitize.cmake)
endif()
add_subdirectory(apps)

include(cmake/Install.cmake)

if(MESHLA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
