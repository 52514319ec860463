// Factors a matrix with the default threads, and prints how many all ranks together used.
#include <filesystem>
#include <iostream>

#include "meshla/blas.hpp"
#include "meshla/factor.hpp"

namespace {

int live_threads() {
  return static_cast<int>(
      std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}));
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): an error should end the test.
int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const int idle_threads_of_mpi = live_threads() - 1;
  {
    const meshla::Grid grid(MPI_COMM_WORLD);
    const meshla::Matrix<double> a(grid, 1500, 1500);
    meshla::fill(1.0, a, meshla::Mask::upper());
    meshla::factor_lu(a);

    int threads = live_threads() - idle_threads_of_mpi;
    MPI_Allreduce(MPI_IN_PLACE, &threads, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (grid.rank() == 0) std::cout << threads << '\n';
  }
  MPI_Finalize();
}
