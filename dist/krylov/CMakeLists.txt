target_sources(meshla PRIVATE
  attempt.cpp
  krylov.cpp
  methods.cpp
  preconditioner.cpp
  referee.cpp
  space.cpp
  survey.cpp)
