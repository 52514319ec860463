# Tests of the distributed layer.
add_subdirectory(core)
