#include <numbers>

#include "meshla/meshla.hpp"
#include "tests/dist/core/property.hpp"
#include "tests/dist/solver/read_back.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

constexpr SolverOptions mixed{.mixed_precision = true};

template <Scalar T>
Matrix<T> spread(const Grid& grid, const Dense& a, const Layout& layout) {
  Matrix<T> matrix(grid, a.rows(), a.cols(), layout);
  set_entries(matrix, [&](Index i, Index j) { return narrow<T>(a(i, j)); });
  return matrix;
}

/// Checks any answer by plain loops.
template <Scalar T = double>
Report solve(const Grid& grid, const Dense& a, const Dense& b, const SolverOptions& options = mixed,
             const Layout& layout = {8, 8}) {
  const Solution<T> solution =
      Solver(spread<T>(grid, a, layout), options).solve(spread<T>(grid, b, {}));
  if (!solution.x || a.rows() != a.cols()) return solution.report;
  const Dense x = read_back(*solution.x);
  const Dense r = combine(1, b, -1, a * x);
  for (Index j = 0; j < b.cols(); ++j) {
    for (Index i = 0; i < a.rows(); ++i) {
      double size = std::abs(b(i, j));
      for (Index k = 0; k < a.cols(); ++k) size += std::abs(a(i, k) * x(k, j));
      EXPECT_LE(std::abs(r(i, j)), 32 * epsilon<T> * size) << i << ", " << j;
    }
  }
  return solution.report;
}

/// Symmetric and dense, with eigenvalues of 1 but for a few that go down to `smallest`.
Dense with_small_eigenvalues(Index n, double smallest) {
  const Dense q(n, n, [n](Index i, Index j) {
    return std::sqrt(2.0 / (n + 1.0)) *
           std::sin(std::numbers::pi * (i + 1.0) * (j + 1.0) / (n + 1.0));
  });
  const Dense d(n, n, [&](Index i, Index j) {
    return i != j ? 0 : i < 4 ? smallest * (i * i + 1.0) : 1;
  });
  const Dense a = q * d * q;
  return combine(0.5, a, 0.5, op_of(Op::transpose, a));
}

void on_a_square_grid(const std::function<void(const Grid&, Random&)>& body) {
  on_first_ranks(4, [&](MPI_Comm comm) {
    Random random(9);
    body(Grid(comm), random);
  });
}

TEST_P(LargeProperty, MixedPrecisionGivesDoubleAccuracyFromSingleFactors) {
  on_a_few_grids(1, [](Trial& trial) {
    const Index n = trial.size();
    const bool definite = trial.one_in(2) || n == 0;
    const Dense l = trial.cholesky_factor(Uplo::lower, n);
    // Far outside the range of single precision.
    const Dense scales(n, n, [&](Index i, Index j) {
      return i == j ? std::ldexp(1.0, static_cast<int>(trial.between(-200, 200))) : 0;
    });
    const Dense a = definite ? scales * (l * op_of(Op::adjoint, l)) * scales
                             : -1 * (scales * (l * trial.cholesky_factor(Uplo::upper, n)));
    const Dense b = scales * trial.matrix(n, trial.between(0, 3));
    const Layout layout = trial.next_placement().layout;
    MESHLA_TRACE(n, definite, b.cols());
    const Report report = trial.type().is_complex ? solve<Wide>(trial.grid(), a, b, mixed, layout)
                                                  : solve(trial.grid(), a, b, mixed, layout);
    EXPECT_TRUE(report.ok() && report.mixed_precision) << testing::PrintToString(report.fallbacks);
    EXPECT_EQ(report.method, definite ? Method::cholesky : Method::lu);
  });
}

TEST(Mixed, GmresTakesOverWherePlainRefinementStalls) {
  on_a_square_grid([](const Grid& grid, Random& random) {
    // The condition number is a hundred times the reciprocal of single precision's epsilon.
    const Report report = solve(grid, with_small_eigenvalues(60, 1e-9), random.matrix(60, 2),
                                {.method = Method::lu, .mixed_precision = true});
    EXPECT_TRUE(report.ok() && report.mixed_precision) << testing::PrintToString(report.fallbacks);
    EXPECT_LT(report.rcond, 1e-8);
    EXPECT_LE(report.digits_left.value_or(16), 7);
  });
}

TEST(Mixed, ASolutionThatOverflowsLeavesTheFactorsAsTheyWere) {
  const Grid grid(MPI_COMM_SELF);
  Solver solver(spread<double>(grid, 1e-200 * Dense::identity(3, 3), {}), mixed);
  EXPECT_EQ(solver.solve(spread<double>(grid, Dense(3, 1, 1e200), {})).report.status,
            Status::inaccurate);
  const Report next = solver.solve(spread<double>(grid, Dense(3, 1, 1), {})).report;
  EXPECT_TRUE(next.ok() && next.mixed_precision && next.method == Method::cholesky);
}

TEST(Mixed, DoublePrecisionTakesOverAndAloneCallsAMatrixSingular) {
  on_a_square_grid([](const Grid& grid, Random& random) {
    const Dense ones(60, 1, 1);
    const Report hard = solve(grid, with_small_eigenvalues(60, 1e-13), random.matrix(60, 1));
    EXPECT_TRUE(hard.ok() && !hard.mixed_precision) << hard.message;
    EXPECT_EQ(hard.method, Method::cholesky);

    const Report close = solve(grid, Dense::from_rows({{1, 1}, {1, 1 - 1e-12}}), Dense(2, 1, 1),
                               {.method = Method::lu, .mixed_precision = true});
    EXPECT_TRUE(close.ok() && !close.mixed_precision);
    EXPECT_THAT(close.fallbacks, ElementsAre(StartsWith("lu in single precision")));

    // b is in the range, so refinement alone would converge.
    Dense singular = random.integers(60, 60);
    for (Index j = 0; j < 60; ++j) singular(59, j) = singular(3, j) + singular(7, j);
    const Report refused = solve(grid, singular, singular * ones);
    EXPECT_TRUE(refused.status == Status::singular && !refused.mixed_precision);

    // Single precision overflows in the elimination.
    const Dense growing(150, 150, [](Index i, Index j) {
      return i == j || j == 149 ? 1 : i > j ? -1 : 0;
    });
    const Report grown = solve(grid, growing, random.matrix(150, 1));
    EXPECT_TRUE(grown.ok() && grown.method == Method::qr);

    EXPECT_THAT(solve(grid, random.matrix(9, 4), Dense(9, 1, 1)).fallbacks,
                ElementsAre(StartsWith("mixed precision")));
    EXPECT_THAT([&] { solve<float>(grid, Dense::identity(2, 2), Dense(2, 1)); },
                fails_with(Error::Kind::input, "double precision"));
  });
}

}  // namespace
}  // namespace meshla::test
