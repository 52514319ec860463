# Also builds on its own, against an installed meshla.
cmake_minimum_required(VERSION 3.22)
project(meshla_examples LANGUAGES CXX)

if(NOT TARGET meshla::meshla)
  find_package(meshla REQUIRED)
endif()

add_executable(solve_system solve_system.cpp)
target_link_libraries(solve_system PRIVATE meshla::meshla)

add_executable(manual manual.cpp)
target_link_libraries(manual PRIVATE meshla::meshla)

add_executable(random_diffusion random_diffusion.cpp)
target_link_libraries(random_diffusion PRIVATE meshla::meshla)

add_executable(sunway_tutorial sunway/tutorial.cpp)
target_link_libraries(sunway_tutorial PRIVATE meshla::meshla)
