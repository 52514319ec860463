cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(MESHLA_URL)
  include(FetchContent)
  FetchContent_Declare(meshla GIT_REPOSITORY ${MESHLA_URL} GIT_TAG main)
  FetchContent_MakeAvailable(meshla)
else()
  find_package(meshla 0.1 REQUIRED)
endif()

add_executable(consumer consumer.cpp)
target_link_libraries(consumer PRIVATE meshla::meshla)
