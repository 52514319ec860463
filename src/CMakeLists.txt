target_sources(meshla PRIVATE array.cpp machine.cpp shared_memory.cpp system_files.cpp)
add_subdirectory(formats)

target_sources(meshla PRIVATE log.cpp tuning.cpp)
target_link_libraries(meshla PRIVATE tomlplusplus::tomlplusplus)

# Makes configs/<name>.toml the string built_in_<name>, in the header of the same name.
function(meshla_build_in name)
  set(file ${PROJECT_SOURCE_DIR}/configs/${name}.toml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/src/generated/built_in_${name}.hpp @ONLY CONTENT
    "inline constexpr const char* built_in_@name@ = R\"toml(@text@)toml\";\n")
endfunction()
meshla_build_in(tuning)
target_include_directories(meshla PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
