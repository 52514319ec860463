target_sources(meshla PRIVATE machine.cpp system_files.cpp)
add_subdirectory(formats)

target_sources(meshla PRIVATE log.cpp tuning.cpp)
target_link_libraries(meshla PRIVATE tomlplusplus::tomlplusplus)

set(tuning_file ${PROJECT_SOURCE_DIR}/configs/tuning.toml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tuning_file})
file(READ ${tuning_file} tuning_text)
file(CONFIGURE OUTPUT generated/built_in_tuning.hpp @ONLY CONTENT
  "inline constexpr const char* built_in_tuning = R\"toml(@tuning_text@)toml\";\n")
target_include_directories(meshla PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
