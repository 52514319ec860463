#pragma once

#include <mpi.h>

#include <chrono>
#include <functional>
#include <thread>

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

/// A barrier that leaves the core to the ranks still at work. False if they outlast `patience`.
inline bool sleep_until_all_arrive(MPI_Comm comm,
                                   std::chrono::seconds patience = std::chrono::hours(24)) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(comm, &barrier);
  while (std::chrono::steady_clock::now() < deadline) {
    int done = 0;
    MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
    if (done != 0) return true;
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  return false;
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
