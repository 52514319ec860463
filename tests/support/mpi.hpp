#pragma once

#include <mpi.h>

#include <functional>

#include "dist/sleeping_barrier.hpp"

// For tests with RANKS. Prefer EXPECT to ASSERT in them: a rank that leaves a test alone strands
// the others, and the whole program then has to be aborted.
namespace meshla::test {

inline int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

/// Runs `body` on the first `ranks` ranks of the world, while the others sleep. Collective.
inline void on_first_ranks(int ranks, const std::function<void(MPI_Comm)>& body) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world_rank() < ranks ? 0 : MPI_UNDEFINED, 0, &comm);
  if (comm != MPI_COMM_NULL) {
    body(comm);
    MPI_Comm_free(&comm);
  }
  sleep_until_all_arrive(MPI_COMM_WORLD);
}

}  // namespace meshla::test
