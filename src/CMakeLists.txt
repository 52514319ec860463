target_sources(meshla PRIVATE machine.cpp system_files.cpp)
add_subdirectory(formats)
