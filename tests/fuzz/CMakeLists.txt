# libFuzzer programs for the parsers, which scripts/fuzz.sh builds with Clang and runs. They are a
# project of their own, so that nothing else is compiled with their instrumentation.
cmake_minimum_required(VERSION 3.22)
project(meshla_fuzz LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)

set(root ${PROJECT_SOURCE_DIR}/../..)
set(sanitizers -fsanitize=fuzzer,address,undefined)
add_compile_options(-O1 -gline-tables-only ${sanitizers} -fno-sanitize-recover=all)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(${sanitizers})
include_directories(${root} ${root}/src/include ${root}/dist/include)

file(GLOB sources CONFIGURE_DEPENDS ${root}/src/formats/*.cpp)
add_library(formats STATIC ${sources})
target_link_libraries(formats PUBLIC fmt::fmt ZLIB::ZLIB)

add_executable(matrix_file matrix_file.cpp)
target_link_libraries(matrix_file PRIVATE formats)

add_executable(hpl_input hpl_input.cpp ${root}/apps/hpl/input.cpp)
target_link_libraries(hpl_input PRIVATE formats MPI::MPI_CXX)
