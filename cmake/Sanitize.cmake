# Keeps a build with the sanitizers quick.

# Checks on each inlined vector temporary make these files take over ten minutes to compile.
set_property(SOURCE node_kernels/host/tile_kernels.cpp node_kernels/host/sparse/tiles.cpp
  APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined -fno-sanitize-address-use-after-scope)

# The layers above the kernels take little of the time to run, and at -Og half the time to compile.
get_target_property(sources meshla SOURCES)
list(FILTER sources INCLUDE REGEX "/dist/")
set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -Og)
add_compile_options(-Og)
