target_sources(meshla_cli PRIVATE
  bench.cpp
  contender.cpp
  memory_watch.cpp
  mesh_comparison.cpp
  peer_search.cpp
  problem.cpp
  race.cpp
  report.cpp
  workload.cpp)
