#pragma once

#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace meshla {

/// A barrier that leaves the core to the ranks still at work, where MPI's own would spin. False if
/// they outlast `patience`.
inline bool sleep_until_all_arrive(
    MPI_Comm comm, std::chrono::duration<double> patience = std::chrono::duration<double>::max()) {
  using Seconds = std::chrono::duration<double>;
  const auto start = std::chrono::steady_clock::now();
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(comm, &barrier);
  for (Seconds waited{}; waited < patience; waited = std::chrono::steady_clock::now() - start) {
    int done = 0;
    MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
    if (done != 0) return true;
    std::this_thread::sleep_for(std::clamp(waited / 100, Seconds(0.0005), Seconds(0.02)));
  }
  return false;
}

}  // namespace meshla
