add_subdirectory(cli)
add_subdirectory(hpl)
add_subdirectory(peers)
add_subdirectory(scalapack)
