// The norms, the condition estimates and the factorization objects.
#include "meshla/factorizations.hpp"

#include <cmath>

#include "meshla/condition.hpp"
#include "meshla/norms.hpp"
#include "tests/dist/core/property.hpp"
#include "tests/dist/solver/read_back.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/factor_checks.hpp"

namespace meshla::test {
namespace {

constexpr auto all_norms = {Norm::one, Norm::infinity, Norm::frobenius, Norm::max};

double plain_norm(Norm which, const Dense& a) {
  if (which == Norm::max) return a.largest_magnitude();
  if (which == Norm::infinity) return plain_norm(Norm::one, op_of(Op::transpose, a));
  double squares = 0;
  double most = 0;
  for (Index j = 0; j < a.cols(); ++j) {
    double sum = 0;
    for (Index i = 0; i < a.rows(); ++i) {
      sum += std::abs(a(i, j));
      squares += std::norm(a(i, j));
    }
    most = std::max(most, sum);
  }
  return which == Norm::one ? most : std::sqrt(squares);
}

// What the estimators promise: never below the truth, and seldom far above it.
void expect_estimate_of(const Dense& a, const Dense& inverse, double rcond) {
  const double exact = 1 / (plain_norm(Norm::one, a) * plain_norm(Norm::one, inverse));
  EXPECT_GE(rcond, 0.99 * exact);
  EXPECT_LE(rcond, 5 * exact);
}

TEST_P(Property, NormsAgreeWithPlainLoopsAtAnyScale) {
  on_a_few_grids(3, [](Trial& trial) {
    const Index m = trial.size();
    const Index n = trial.size();
    const Dense a = trial.matrix(m, n);
    const Mask mask = trial.band();
    const double scale = trial.pick({1.0, trial.type().huge(), 1 / trial.type().huge()});
    trial.run([&](auto& operands) {
      const auto stored = operands.input(select(mask, scale * a, not_a_number));
      for (const Norm which : all_norms) {
        MESHLA_TRACE(which, scale);
        const double expected = plain_norm(which, select(mask, a, 0));
        EXPECT_NEAR(norm(which, stored, mask) / scale, expected,
                    expected * trial.type().tolerance(m + n));
      }
    });
  });
}

TEST_P(Property, HermitianNormsReadOneTriangle) {
  on_a_few_grids(2, [](Trial& trial) {
    const Index n = trial.size();
    const Dense half = trial.integers(n, n);
    const Dense a = combine(1, half, 1, op_of(Op::adjoint, half));
    const Uplo uplo = trial.uplo();
    trial.run([&](auto& operands) {
      const auto stored = operands.input(select(Mask::triangle(uplo), a, not_a_number));
      for (const Norm which : all_norms) {
        const double expected = plain_norm(which, a);
        EXPECT_NEAR(hermitian_norm(which, uplo, stored), expected,
                    expected * trial.type().tolerance(n));
      }
    });
  });
}

TEST_P(Property, OneNanMakesEveryNormNanOnAllRanks) {
  on_a_few_grids(2, [](Trial& trial) {
    Dense a = trial.matrix(9, 9);
    const Index row = trial.between(0, 8);
    a(row, trial.between(0, row)) = not_a_number;
    a(0, 8) = std::numeric_limits<double>::infinity();
    trial.run([&](auto& operands) {
      const auto stored = operands.input(a);
      for (const Norm which : all_norms) {
        EXPECT_TRUE(std::isnan(norm(which, stored)));
        EXPECT_TRUE(std::isnan(hermitian_norm(which, Uplo::lower, stored)));
        EXPECT_TRUE(std::isinf(norm(which, stored, Mask::strictly_upper())));
      }
    });
  });
}

TEST_P(Property, LuObjectSolvesAndShowsItsFactors) {
  on_a_few_grids(1, [](Trial& trial) {
    const Index n = trial.size() + 1;
    const Dense a = with_rows_swapped(trial.pivots(n, n), Direction::forward, trial.dominant(n, n));
    const Dense x = trial.matrix(n, 3);
    const Dense rectangle = trial.matrix(n, trial.size());
    const Op op = trial.op();
    const double tolerance = 4 * trial.type().tolerance(n);
    trial.run([&](auto& operands) {
      const auto square = lu(clone(operands.input(a)));
      EXPECT_TRUE(
          near(read_back(square.solve(operands.input(op_of(op, a) * x), op)), x, tolerance));
      expect_estimate_of(a, read_back(square.solve(operands.input(Dense::identity(n, n)))),
                         square.rcond());

      const auto any = lu(clone(operands.input(rectangle)));
      EXPECT_TRUE(near(read_back(any.l()) * read_back(any.u()),
                       with_rows_swapped(any.pivots(), Direction::forward, rectangle), tolerance));
    });
  });
}

TEST_P(Property, CholeskyObjectSolvesAndShowsItsFactors) {
  on_a_few_grids(1, [](Trial& trial) {
    const Index n = trial.size() + 1;
    const Dense l = trial.cholesky_factor(Uplo::lower, n);
    const Dense a = product_of_cholesky(Uplo::lower, l);
    const Dense x = trial.matrix(n, 2);
    const Uplo uplo = trial.uplo();
    const Op op = trial.op();
    const double tolerance = 4 * trial.type().tolerance(n);
    trial.run([&](auto& operands) {
      const auto factors =
          cholesky(clone(operands.input(select(Mask::triangle(uplo), a, not_a_number))), uplo);
      EXPECT_TRUE(near(read_back(factors.l()), l, tolerance));
      EXPECT_TRUE(near(read_back(factors.u()), op_of(Op::adjoint, l), tolerance));
      EXPECT_TRUE(
          near(read_back(factors.solve(operands.input(op_of(op, a) * x), op)), x, tolerance));
      expect_estimate_of(a, read_back(factors.solve(operands.input(Dense::identity(n, n)))),
                         factors.rcond());
    });
  });
}

TEST_P(Property, QrObjectGivesLeastSquaresAndMinimumNormSolutions) {
  on_a_few_grids(1, [](Trial& trial) {
    const Index n = trial.size() + 1;
    const Index m = n + trial.size();
    const Dense a = trial.dominant(m, n);
    const Dense b = trial.matrix(m, 2);
    const Op op = trial.pick({Op::transpose, Op::adjoint});
    // Of all solutions of op(a) x = c, the least is the one in the range of op(a)^H.
    const Dense least = op_of(Op::adjoint, op_of(op, a)) * trial.matrix(n, 2);
    const double tolerance = 8 * trial.type().tolerance(m) * a.largest_magnitude();
    trial.run([&](auto& operands) {
      const auto factors = qr(clone(operands.input(a)));
      const Dense q = read_back(factors.q());
      const Dense r = read_back(factors.r());
      EXPECT_TRUE(near(q * r, a, tolerance));
      EXPECT_TRUE(near(op_of(Op::adjoint, q) * q, Dense::identity(n, n), tolerance));
      expect_estimate_of(r, read_back(factors.solve(operands.input(q))), factors.rcond());

      const Dense residual = combine(1, b, -1, a * read_back(factors.solve(operands.input(b))));
      EXPECT_TRUE(near(op_of(Op::adjoint, a) * residual, Dense(n, 2), tolerance));
      EXPECT_TRUE(near(read_back(factors.solve(operands.input(op_of(op, a) * least), op)), least,
                       tolerance));
    });
  });
}

TEST_P(Property, RcondIgnoresScaleAndIsZeroWhenSolvesOverflow) {
  on_a_few_grids(1, [](Trial& trial) {
    const double huge = trial.type().huge();
    const Dense a = trial.dominant(6, 6);
    // The inverse has huge^5 in its corner.
    const Dense chain(6, 6, [&](Index i, Index j) { return i == j ? 1 : j == i + 1 ? -huge : 0; });
    trial.run([&](auto& operands) {
      const auto rcond_of = [&](const Dense& m) { return lu(clone(operands.input(m))).rcond(); };
      const double plain = rcond_of(a);
      EXPECT_NEAR(rcond_of(huge * a), plain, 1e-4 * plain);
      EXPECT_NEAR(rcond_of((1 / huge) * a), plain, 1e-4 * plain);
      EXPECT_EQ(rcond_of(chain), 0);
      EXPECT_EQ(rcond_triangular(Uplo::upper, operands.input(chain)), 0);
      EXPECT_EQ(rcond_of(Dense(3, 3, not_a_number)), 0);
      EXPECT_EQ(rcond_of(Dense(0, 0)), 1);
    });
  });
}

TEST(Factorizations, RefuseToSolveAfterABreakdownOrWithWrongShapes) {
  const Grid grid(MPI_COMM_WORLD);
  const auto diagonal = [&](Index rows, Index cols) {
    Matrix<double> a(grid, rows, cols, {2, 2});
    set_entries(a, [](Index i, Index j) { return i == j && i != 2 ? 1.0 : 0.0; });
    return a;
  };
  const Matrix<double> b(grid, 5, 1);
  const auto at_third_column = fails_with(Error::Kind::numerical, "at column 3");
  EXPECT_THAT([&] { lu(diagonal(5, 5)).solve(b); }, at_third_column);
  EXPECT_THAT([&] { cholesky(diagonal(5, 5)).solve(b); }, at_third_column);
  EXPECT_THAT([&] { cholesky(diagonal(5, 5)).l(); }, at_third_column);
  EXPECT_THAT([&] { qr(diagonal(5, 4)).solve(b); }, at_third_column);
  EXPECT_EQ(qr(diagonal(5, 4)).rcond(), 0);

  EXPECT_THAT([&] { lu(diagonal(2, 2)).solve(b); }, fails_with(Error::Kind::input, "has 5"));
  EXPECT_THAT([&] { lu(diagonal(5, 2)).solve(b); }, fails_with(Error::Kind::input, "square"));
  EXPECT_THAT([&] { cholesky(diagonal(5, 2)); }, fails_with(Error::Kind::input, "square"));
  EXPECT_THAT([&] { qr(diagonal(5, 6)).solve(b); }, fails_with(Error::Kind::input, "adjoint"));
}

}  // namespace
}  // namespace meshla::test
