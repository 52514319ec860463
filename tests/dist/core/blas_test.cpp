#include "meshla/blas.hpp"

#include "tests/dist/core/property.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

void check_multiply(Trial& trial, Index m, Index n, Index k) {
  const Op op_a = trial.op();
  const Op op_b = trial.op();
  const Wide alpha = trial.one_in(10) ? trial.factor() : trial.entry();
  const Wide beta = trial.factor();
  MESHLA_TRACE(op_a, op_b, alpha.real(), beta.real());
  const Dense a = trial.matrix(m, k);
  const Dense b = trial.matrix(k, n);
  const Dense c = unread_if_zero(beta, trial.matrix(m, n));
  trial.run([&]<class T>(Operands<T>& operands) {
    const ConstMatrixRef<T> left = operands.input(stored_as(op_a, a));
    const ConstMatrixRef<T> right = operands.input(stored_as(op_b, b));
    const auto& out = operands.output(c);
    multiply(narrow<T>(alpha), op_a, left, op_b, right, narrow<T>(beta), out.ref());
    EXPECT_TRUE(near(out.read(), combine(alpha, a * b, beta, c), trial.type().tolerance(k)));
  });
}

void check_solve_triangular(Trial& trial, Index order, Index others) {
  const Side side = trial.side();
  const Triangle triangle = trial.triangle();
  const Wide alpha = trial.one_in(2) ? 1 : trial.factor();
  MESHLA_TRACE(side, triangle.uplo, triangle.op, triangle.diagonal, alpha.real());
  const Dense a = with_unread_nan(triangle, trial.dominant(order, order));
  const Dense x = side == Side::left ? trial.matrix(order, others) : trial.matrix(others, order);
  const Dense b = multiply_from(side, read_as(triangle, a), x);
  trial.run([&]<class T>(Operands<T>& operands) {
    const auto& out = operands.output(b);
    solve_triangular(side, triangle, narrow<T>(alpha), operands.input(a), out.ref());
    EXPECT_TRUE(near(out.read(), alpha * x, trial.type().tolerance(order)));
  });
}

void check_rank_k_update(Trial& trial, Index n, Index k) {
  const Op mirror = trial.pick({Op::transpose, Op::adjoint});
  const bool hermitian = mirror == Op::adjoint;
  const Op op = trial.pick({Op::none, mirror});
  const Uplo uplo = trial.uplo();
  const auto allowed = [&](Wide factor) { return hermitian ? factor.real() : factor; };
  const Wide alpha = allowed(trial.one_in(10) ? trial.factor() : trial.entry());
  const Wide beta = allowed(trial.factor());
  MESHLA_TRACE(hermitian, op, uplo, alpha.real(), beta.real());

  const Mask mask = Mask::triangle(uplo);
  const Dense a = trial.matrix(n, k);
  const Dense old = trial.matrix(n, n);
  const Dense c = select(mask, unread_if_zero(beta, old), old);
  Dense expected = select(mask, combine(alpha, a * op_of(mirror, a), beta, c), c);
  for (Index j = 0; j < n; ++j) expected(j, j) = allowed(expected(j, j));
  trial.run([&]<class T>(Operands<T>& operands) {
    const ConstMatrixRef<T> in = operands.input(stored_as(op, a));
    const auto& out = operands.output(c);
    if (hermitian) {
      hermitian_rank_k_update(uplo, narrow<Real<T>>(alpha), op, in, narrow<Real<T>>(beta),
                              out.ref());
    } else {
      symmetric_rank_k_update(uplo, narrow<T>(alpha), op, in, narrow<T>(beta), out.ref());
    }
    const Dense result = out.read();
    // No terms cancel on the diagonal, so its sums, and their rounding on both sides, grow with k.
    EXPECT_TRUE(near(result, expected, trial.type().tolerance(k) * (1 + std::sqrt(k) / 8)));
    for (Index j = 0; j < n; ++j) EXPECT_TRUE(result(j, j) == allowed(result(j, j)));
  });
}

TEST_P(Property, FillsAndAdds) {
  on_every_grid(2, [](Trial& trial) {
    const Index m = trial.size();
    const Index n = trial.size();
    const Mask mask = trial.band();
    const Wide alpha = trial.factor();
    const Wide beta = trial.factor();
    MESHLA_TRACE(mask.lowest, mask.highest, alpha.real(), beta.real());
    const Dense x = trial.matrix(m, n);
    const Dense old = trial.matrix(m, n);
    const Dense y = select(mask, unread_if_zero(beta, old), old);
    trial.run([&]<class T>(Operands<T>& operands) {
      const auto& out = operands.output(y);
      add(narrow<T>(alpha), operands.input(x), narrow<T>(beta), out.ref(), mask);
      EXPECT_TRUE(
          near(out.read(), select(mask, combine(alpha, x, beta, y), y), trial.type().tolerance(2)));
      fill(narrow<T>(alpha), out.ref(), mask);
      EXPECT_TRUE(same(out.read(), select(mask, Dense(m, n, alpha), y)));
    });
  });
}

TEST_P(Property, Multiplies) {
  on_every_grid(3, [](Trial& trial) {
    const Index m = trial.size();
    const Index n = trial.size();
    check_multiply(trial, m, n, trial.size());
  });
}

TEST_P(Property, SolvesTriangularSystems) {
  on_every_grid(3, [](Trial& trial) {
    const Index order = trial.size();
    check_solve_triangular(trial, order, trial.size());
  });
}

TEST_P(Property, UpdatesByRankK) {
  on_every_grid(2, [](Trial& trial) {
    const Index n = trial.size();
    check_rank_k_update(trial, n, trial.size());
  });
}

TEST_P(LargeProperty, MultipliesAndSolvesPastTheWidestPanel) {
  on_a_few_grids(1, [](Trial& trial) {
    const Index large = trial.grid().tuning().widest_panel + trial.between(1, 40);
    const auto few = trial.pick<Index>({1, 3, 20});
    check_multiply(trial, 30, few, 3 * large);
    check_multiply(trial, large, few, 70);
    check_solve_triangular(trial, large, few);
    check_rank_k_update(trial, 30, 2 * large);
  });
}

TEST(Blas, RefusesOperandsThatDoNotFitTogether) {
  on_first_ranks(2, [](MPI_Comm comm) {
    using Z = std::complex<double>;
    const Grid grid(comm);
    const Matrix<Z> square(grid, 3, 3);
    const Matrix<Z> wide(grid, 3, 4);
    const Matrix<Z> out(grid, 3, 3);
    const Matrix<Z> elsewhere(Grid(comm), 3, 3);
    const std::vector<std::function<void()>> calls{
        [&] { add(1, wide, 1, out); },
        [&] { multiply(1, Op::none, wide, Op::none, square, 0, out); },
        [&] { multiply(1, Op::none, square, Op::none, wide, 0, out); },
        [&] { multiply(1, Op::none, square, Op::none, elsewhere, 0, out); },
        [&] { solve_triangular(Side::left, {}, 1, wide, out); },
        [&] { solve_triangular(Side::right, {}, 1, square, wide); },
        [&] { solve_triangular(Side::left, {}, 1, elsewhere, out); },
        [&] { hermitian_rank_k_update(Uplo::lower, 1, Op::adjoint, wide, 0, out); },
        [&] { hermitian_rank_k_update(Uplo::lower, 1, Op::transpose, square, 0, out); },
        [&] { symmetric_rank_k_update(Uplo::lower, 1, Op::adjoint, square, 0, out); },
        [&] { symmetric_rank_k_update(Uplo::lower, 1, Op::none, square, 0, wide); }};
    for (std::size_t call = 0; call < calls.size(); ++call) {
      EXPECT_THAT(calls[call], fails_with(Error::Kind::input)) << "call " << call;
    }
  });
}

}  // namespace
}  // namespace meshla::test
