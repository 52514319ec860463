#include <iostream>
#include <meshla/meshla.hpp>
#include <utility>

// NOLINTNEXTLINE(bugprone-exception-escape): an error should end the test.
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  {
    const meshla::Grid grid(MPI_COMM_WORLD);
    meshla::Matrix<double> a(grid, 3, 3);
    const meshla::Matrix<double> b(grid, 3, 1);
    meshla::fill(4.0, a, meshla::Mask::diagonal());
    meshla::fill(2.0, b);
    const auto x = meshla::gather(meshla::lu(std::move(a)).solve(b));
    if (grid.rank() == 0) std::cout << "x = " << x[2] << " on " << grid.size() << " ranks\n";
  }
  MPI_Finalize();
}
