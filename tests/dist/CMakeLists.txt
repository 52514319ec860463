# Tests of the distributed layer.
add_subdirectory(core)
add_subdirectory(io)
