#include "apps/hpl/linpack.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "meshla/blas.hpp"
#include "meshla/factor.hpp"
#include "meshla/generators.hpp"
#include "meshla/norms.hpp"
#include "meshla/solver.hpp"

namespace meshla::hpl {
namespace {

/// [A b] as one matrix, so that factoring it also solves with L.
struct System {
  Matrix<double> whole;
  MatrixRef<double> a = whole.col_block({0, whole.rows()});
  MatrixRef<double> b = whole.col_block({whole.rows(), whole.cols()});
};

/// Takes the solution from where b was, and then generates the system again in its place.
Check check_solution(const System& system) {
  const Matrix<double> x = clone(system.b);
  fill_random(system.whole);
  Check check{.a_infinity = norm(Norm::infinity, system.a),
              .a_one = norm(Norm::one, system.a),
              .x_infinity = norm(Norm::infinity, x),
              .x_one = norm(Norm::one, x),
              .b_infinity = norm(Norm::infinity, system.b)};
  const Matrix<double> r = clone(system.b);
  multiply(1.0, Op::none, system.a, Op::none, x, -1.0, r);
  check.r_infinity = norm(Norm::infinity, r);
  if (x.empty()) return check;
  const double scale = check.a_infinity * check.x_infinity + check.b_infinity;
  check.scaled_residual =
      check.r_infinity / (unit_roundoff * scale * static_cast<double>(x.rows()));
  return check;
}

void solve(const System& system, Result& result) {
  if (const std::optional<Index> column = reduce_to_upper(system.whole)) {
    result.failure = fmt::format("the pivot of column {} is zero", *column + 1);
  }
  solve_triangular(Side::left, {Uplo::upper}, 1.0, system.a, system.b);
}

void solve_mixed(const System& system, Result& result) {
  const MatrixRef<double>& a = system.a;
  Solver solver(Matrix<double>::wrap(a.grid(), a.rows(), a.cols(), layout_of(a), a.local().data(),
                                     a.local().ld()),
                {.method = Method::lu, .mixed_precision = true});
  const Solution<double> solution = solver.solve(system.b);
  result.failure = solution.report.message;
  result.fallbacks = solution.report.fallbacks;
  if (solution.x) redistribute(*solution.x, system.b);
}

}  // namespace

double Problem::operations() const {
  const auto n = static_cast<double>(order);
  return (2.0 / 3.0 * n + 1.5) * n * n;
}

double Problem::local_bytes(const Grid& grid) const {
  // Two panels in flight, a part of one gathered whole, and the vectors, pivots and norms.
  const Tuning& tuning = grid.tuning();
  const double columns = 2.0 * std::min(order, tuning.widest_panel) / grid.shape().rows +
                         std::min(order, tuning.gathered_leaf) + 8;
  // Mixed precision keeps A, and may have to factor a copy of it in double after all.
  return (mixed_precision ? 2 : 1) *
             Matrix<double>::local_bytes(grid, order, order + 1, {block, block}) +
         columns * order * sizeof(double);
}

Result run_test(const Grid& grid, Problem problem, bool checked) {
  const System system{{grid, problem.order, problem.order + 1, {problem.block, problem.block}}};
  fill_random(system.whole);

  Result result{problem, grid.shape()};
  grid.take_modelled();
  MPI_Barrier(grid.comm());
  result.start = std::chrono::system_clock::now();
  const double start = MPI_Wtime();
  problem.mixed_precision ? solve_mixed(system, result) : solve(system, result);
  const double seconds = MPI_Wtime() - start;
  MPI_Allreduce(&seconds, &result.seconds, 1, MPI_DOUBLE, MPI_MAX, grid.comm());
  result.end = std::chrono::system_clock::now();
  result.modelled = grid.take_modelled();

  if (checked) result.check = check_solution(system);
  return result;
}

}  // namespace meshla::hpl
