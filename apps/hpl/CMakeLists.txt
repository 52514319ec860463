add_executable(meshla_hpl
  command.cpp
  input.cpp
  linpack.cpp
  progress.cpp
  report.cpp
  run.cpp
  suggest.cpp)
set_target_properties(meshla_hpl PROPERTIES OUTPUT_NAME meshla-hpl)
target_link_libraries(meshla_hpl PRIVATE meshla_frame)

install(TARGETS meshla_hpl)
