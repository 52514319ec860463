target_sources(meshla PRIVATE
  attempt.cpp
  gmres.cpp
  krylov.cpp
  methods.cpp
  preconditioner.cpp
  referee.cpp
  space.cpp
  survey.cpp)
