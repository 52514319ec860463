add_subdirectory(cli)
add_subdirectory(reference)
add_subdirectory(bench)
add_subdirectory(validate)
