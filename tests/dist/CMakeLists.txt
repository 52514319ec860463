# Tests of the distributed layer.
add_subdirectory(core)
add_subdirectory(io)
add_subdirectory(solver)
