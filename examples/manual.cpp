// The C++ fragments of the manual, each with what it takes for granted. The tests run this, and
// check that the pages say the same.
//
//   mpirun -np 4 manual      in a directory with a square a.mtx, and a b.mtx with as many rows
#include <iostream>
#include <meshla/meshla.hpp>

namespace {

void expect(bool condition, const char* complaint) {
  if (!condition) throw meshla::Error(meshla::Error::Kind::numerical, complaint);
}

void factor_and_solve() {
  meshla::Grid grid(MPI_COMM_WORLD);
  auto a = meshla::read_matrix<double>(grid, "a.mtx");
  auto b = meshla::read_matrix<double>(grid, "b.mtx");
  auto lu = meshla::lu(std::move(a));
  auto x = lu.solve(b);

  a = meshla::read_matrix<double>(grid, "a.mtx");
  expect(meshla::backward_error(a, x, b) < 1e-14, "LU leaves a residual");
}

void solve_and_check(meshla::Matrix<double> a, const meshla::Matrix<double>& b) {
  meshla::Solver solver(std::move(a));  // Scales, picks a method, factors, estimates rcond.
  auto [x, report] = solver.solve(b);   // Solves, refines, checks. Call it any number of times.
  if (!x) throw std::runtime_error(report.message);
  meshla::write_matrix(*x, "x.npy");
}

void read_and_write(MPI_Comm comm, const meshla::Grid& grid, const meshla::Matrix<double>& x) {
  meshla::check_writable(comm, "x.npy");                      // Fails now, not after the work.
  const auto about = meshla::describe_matrix(comm, "a.mtx");  // rows, cols, is_complex
  auto a = meshla::read_matrix<double>(grid, "a.mtx");        // Or "random:4096".
  meshla::write_matrix(x, "x.npy");

  expect(about.rows == a.rows(), "the description does not match the matrix");
}

void solve_row_major() {
  const meshla::Grid grid(MPI_COMM_SELF);
  meshla::Matrix<double> b(grid, 2, 1);
  meshla::fill(1, b);

  std::vector<double> rows{1, 2, 0, 4};  // This rank's entries, row by row.
  auto a = meshla::adopt_row_major(grid, 2, 2, {}, rows.data());
  auto x = meshla::lu(std::move(a)).solve(b);

  expect(meshla::gather(x) == std::vector{0.5, 0.25}, "the rows were taken for columns");
}

// Each rank has one row of a diagonal matrix.
void solve_sparse(const meshla::Grid& grid) {
  const meshla::Index n = grid.size();
  const std::vector<meshla::Index> starts{0, 1};
  const std::vector<meshla::Index> columns{grid.rank()};
  const std::vector<double> values{2};
  const std::vector<double> next_values{4};
  const std::vector<double> my_rows_of_b{1};
  const auto use = [](const std::vector<double>& x) { expect(x[0] == 0.5, "CG is off"); };

  auto a = meshla::SparseMatrix<double>::from_rows(grid, n, {starts, columns, values});
  auto b = a.make_y(), x = a.make_x();
  b.set_own(my_rows_of_b);
  meshla::KrylovSolver solver(a, {.tolerance = 1e-8});
  if (solver.solve(b, x)[0].ok()) use(x.own());
  a.set_values(next_values);  // The analysis stays. The solver renews its preconditioner.

  expect(solver.solve(b, x)[0].ok() && x.own()[0] == 0.25, "the new values were not taken");
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  try {
    const meshla::Grid grid(MPI_COMM_WORLD);
    const auto b = meshla::read_matrix<double>(grid, "b.mtx");
    factor_and_solve();
    solve_and_check(meshla::read_matrix<double>(grid, "a.mtx"), b);
    read_and_write(MPI_COMM_WORLD, grid, b);
    solve_row_major();
    solve_sparse(grid);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
