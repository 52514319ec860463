find_package(PkgConfig REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib>=0.11.4)

target_sources(meshla_cli PRIVATE
  api.cpp
  body.cpp
  http_server.cpp
  listener.cpp
  resident.cpp
  serve.cpp
  worker.cpp)
target_link_libraries(meshla_cli PRIVATE PkgConfig::httplib)
