#include "meshla/factor.hpp"
#include "tests/dist/core/property.hpp"
#include "tests/support/factor_checks.hpp"

namespace meshla::test {
namespace {

void check_inverses(Trial& trial, Index n) {
  const Triangle triangle{trial.uplo(), Op::none, trial.pick({Diagonal::stored, Diagonal::unit})};
  MESHLA_TRACE(triangle.uplo, triangle.diagonal);
  const Dense identity = Dense::identity(n, n);
  const Dense dominant = trial.dominant(n, n);
  const Dense shuffled = with_rows_swapped(trial.pivots(n, n), Direction::forward, dominant);
  const Dense factor = trial.cholesky_factor(triangle.uplo, n);
  const Mask half = Mask::triangle(triangle.uplo);
  const double tolerance = 2 * trial.type().tolerance(n);
  trial.run([&](auto& operands) {
    const auto& triangular = operands.output(with_unread_nan(triangle, dominant));
    EXPECT_EQ(invert_triangular(triangle.uplo, triangle.diagonal, triangular.ref()), std::nullopt);
    const Dense inverse = triangular.read();
    EXPECT_TRUE(same(inverse, with_unread_nan(triangle, inverse)));
    EXPECT_TRUE(
        near(read_as(triangle, inverse) * read_as(triangle, dominant), identity, tolerance));

    const auto& general = operands.output(shuffled);
    EXPECT_EQ(invert_lu(general.ref(), factor_lu(general.ref()).pivots), std::nullopt);
    EXPECT_TRUE(near(general.read() * shuffled, identity, tolerance));

    const auto& definite = operands.output(select(half, factor, not_a_number));
    EXPECT_EQ(invert_cholesky(triangle.uplo, definite.ref()), std::nullopt);
    const Dense stored = definite.read();
    const Dense whole = select(half, stored, op_of(Op::adjoint, stored));
    EXPECT_TRUE(near(whole * product_of_cholesky(triangle.uplo, factor), identity, tolerance));
  });
}

TEST_P(Property, InvertsTrianglesAndFactoredMatrices) {
  on_every_grid(1, [](Trial& trial) { check_inverses(trial, trial.size()); });
}

TEST_P(LargeProperty, InvertsInSeveralSteps) {
  on_a_few_grids(1, [](Trial& trial) { check_inverses(trial, trial.between(75, 100)); });
}

TEST_P(Property, SolvesLeastSquaresAndLeastNorm) {
  on_every_grid(1, [](Trial& trial) {
    const Index n = 1 + trial.size() / 2;
    const Index m = n + 1 + trial.size() / 2;
    const bool wide = trial.one_in(2);
    const bool overdetermined = trial.one_in(2);
    MESHLA_TRACE(wide, overdetermined);
    const Dense tall = trial.dominant(m, n);
    const Dense y = trial.matrix(n, trial.pick<Index>({1, 2, 7}));
    // The solution of least norm is the one in the range of the adjoint.
    const Dense x = overdetermined ? y : tall * y;
    const Dense b = overdetermined ? tall * x : op_of(Op::adjoint, tall) * x;
    trial.run([&](auto& operands) {
      const auto& a = operands.output(wide ? op_of(Op::adjoint, tall) : tall);
      const auto& out = operands.output(Dense(m, b.cols(), not_a_number).with_block(0, 0, b));
      const Op op = wide == overdetermined ? Op::adjoint : Op::none;
      EXPECT_EQ(solve_least_squares(op, a.ref(), out.ref()), std::nullopt);
      EXPECT_TRUE(
          near(out.read(), Dense(m, x.cols()).with_block(0, 0, x), 4 * trial.type().tolerance(m)));
    });
  });
}

}  // namespace
}  // namespace meshla::test
