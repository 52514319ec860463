// Solves A x = b twice: with a plain LU factorization, and with the checked solver.
//
//   mpirun -np 4 solve_system A B X      for example: solve_system a.mtx b.mtx x.mtx
#include <iostream>
#include <meshla/meshla.hpp>

namespace {

void solve(const char* a_source, const char* b_source, const char* x_path) {
  const meshla::Grid grid(MPI_COMM_WORLD);
  auto a = meshla::read_matrix<double>(grid, a_source);
  const auto b = meshla::read_matrix<double>(grid, b_source);

  // A factorization takes its matrix, so it gets a copy here.
  const auto lu = meshla::lu(meshla::clone(a));
  const auto x = lu.solve(b);
  const double plain_error = meshla::backward_error(a, x, b);

  // The solver picks a method, scales, refines, and returns only an answer that it has checked.
  meshla::Solver solver(std::move(a));
  const auto [checked_x, report] = solver.solve(b);
  if (!checked_x) throw meshla::Error(meshla::Error::Kind::numerical, report.message);
  meshla::write_matrix(*checked_x, x_path);

  if (grid.rank() == 0) {
    std::cout << "plain LU: backward error " << plain_error << '\n'
              << "checked " << to_string(report.method) << ": backward error "
              << *report.backward_error << ", rcond " << *report.rcond << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int exit_code = 1;
  try {
    if (argc != 4) throw meshla::Error(meshla::Error::Kind::input, "usage: solve_system A B X");
    solve(argv[1], argv[2], argv[3]);
    exit_code = 0;
  } catch (const meshla::Error& error) {
    // Every rank gets the same error.
    if (rank == 0) std::cerr << error.what() << '\n';
  }
  MPI_Finalize();
  return exit_code;
}
