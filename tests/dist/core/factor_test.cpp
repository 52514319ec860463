#include "meshla/factor.hpp"

#include "tests/dist/core/property.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/factor_checks.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

using testing::ElementsAre;

struct Lu {
  Dense factors{0, 0};
  LuInfo info{};
};

Lu lu_of(Trial& trial, const Dense& a, Pivoting pivoting = Pivoting::partial) {
  Lu lu;
  trial.run([&](auto& operands) {
    const auto& out = operands.output(a);
    lu.info = factor_lu(out.ref(), pivoting);
    lu.factors = out.read();
  });
  return lu;
}

std::optional<Index> cholesky_breakdown(Trial& trial, Uplo uplo, const Dense& a) {
  std::optional<Index> column;
  trial.run([&](auto& operands) { column = factor_cholesky(operands.output(a).ref(), uplo); });
  return column;
}

void check_lu(Trial& trial, Index m, Index n) {
  const Pivoting pivoting = trial.one_in(4) ? Pivoting::none : Pivoting::partial;
  MESHLA_TRACE(pivoting);
  const Dense a = pivoting == Pivoting::none ? trial.dominant(m, n) : trial.matrix(m, n);
  trial.run([&](auto& operands) {
    const auto& out = operands.output(a);
    const LuInfo info = factor_lu(out.ref(), pivoting);
    EXPECT_EQ(info.zero_pivot, std::nullopt);
    EXPECT_TRUE(is_lu_of(a, out.read(), info.pivots, pivoting, trial.type()));
  });
}

void check_cholesky(Trial& trial, Index n, Index right_hand_sides) {
  const Uplo uplo = trial.uplo();
  MESHLA_TRACE(uplo);
  const Mask mask = Mask::triangle(uplo);
  // A NaN in the other half shows a read, and a number shows a write.
  const Wide other_half = trial.pick({not_a_number, Wide(77)});
  const Dense factor = trial.cholesky_factor(uplo, n);
  const Dense a = product_of_cholesky(uplo, factor);
  const Dense x = trial.matrix(n, right_hand_sides);
  trial.run([&](auto& operands) {
    const auto& out = operands.output(select(mask, a, other_half));
    EXPECT_EQ(factor_cholesky(out.ref(), uplo), std::nullopt);
    EXPECT_TRUE(near(out.read(), select(mask, factor, other_half), trial.type().tolerance(n)));
    const auto& b = operands.output(a * x);
    solve_cholesky(uplo, out.ref(), b.ref());
    EXPECT_TRUE(near(b.read(), x, 2 * trial.type().tolerance(n)));
  });
}

struct Qr {
  Dense factors{0, 0};
  Dense tau{0, 0};
};

Qr check_qr(Trial& trial, const Dense& a) {
  Qr qr;
  trial.run([&](auto& operands) {
    const auto& out = operands.output(a);
    const auto tau = factor_qr(out.ref());
    qr = {out.read(), Dense::from_columns(std::ssize(tau), 1, tau)};
    EXPECT_TRUE(is_qr_of(a, qr.factors, qr.tau, trial.type()));
  });
  return qr;
}

/// Applies and forms the Q of all reflectors or of the first few.
void check_q(Trial& trial, const Qr& qr, Index others) {
  const Index m = qr.factors.rows();
  const Index reflectors = trial.one_in(2) ? qr.tau.rows() : trial.between(0, qr.tau.rows());
  const Index formed = trial.between(0, m);
  const Side side = trial.side();
  const Op op = trial.type().is_complex ? trial.pick({Op::none, Op::adjoint}) : trial.op();
  MESHLA_TRACE(reflectors, formed, side, op);
  const Dense q =
      multiply_by_q(qr.factors, qr.tau.block({0, reflectors}, {0, 1}), Dense::identity(m, m));
  const Dense c = side == Side::left ? trial.matrix(m, others) : trial.matrix(others, m);
  trial.run([&]<class T>(Operands<T>& operands) {
    std::vector<T> tau(static_cast<std::size_t>(reflectors));
    for (Index j = 0; j < reflectors; ++j) tau[j] = narrow<T>(qr.tau(j, 0));
    const auto factors = operands.input(select(Mask::strictly_lower(), qr.factors, not_a_number));
    const auto& product = operands.output(c);
    apply_q(side, op, factors, tau, product.ref());
    EXPECT_TRUE(
        near(product.read(), multiply_from(side, op_of(op, q), c), trial.type().tolerance(m)));
    const auto& columns = operands.output(Dense(m, formed, not_a_number));
    form_q(factors, tau, columns.ref());
    EXPECT_TRUE(near(columns.read(), q.block({0, m}, {0, formed}), trial.type().tolerance(m)));
  });
}

TEST_P(Property, FactorsLu) {
  on_every_grid(3, [](Trial& trial) {
    const Index m = trial.size();
    check_lu(trial, m, trial.one_in(2) ? m : trial.size());
  });
}

TEST_P(Property, SwapsRowsAndSolvesWithLu) {
  on_every_grid(1, [](Trial& trial) {
    const Index n = trial.size();
    const Op op = trial.op();
    const Direction direction = trial.pick({Direction::forward, Direction::backward});
    MESHLA_TRACE(op, direction);
    const std::vector<Index> pivots = trial.pivots(n, n);
    const std::span<const Index> some = std::span(pivots).first(trial.between(0, n));
    const Dense factors = trial.dominant(n, n);
    const Dense a = with_rows_swapped(pivots, Direction::backward,
                                      read_as({Uplo::lower, Op::none, Diagonal::unit}, factors) *
                                          read_as({Uplo::upper}, factors));
    const Dense x = trial.matrix(n, trial.size());
    trial.run([&](auto& operands) {
      const auto& b = operands.output(op_of(op, a) * x);
      solve_lu(op, operands.input(factors), pivots, b.ref());
      const Dense solution = b.read();
      EXPECT_TRUE(near(solution, x, 2 * trial.type().tolerance(n)));
      swap_rows(some, direction, b.ref());
      EXPECT_TRUE(same(b.read(), with_rows_swapped(some, direction, solution)));
    });
  });
}

TEST_P(Property, FactorsAndSolvesCholesky) {
  on_every_grid(2, [](Trial& trial) {
    const Index n = trial.size();
    check_cholesky(trial, n, trial.pick<Index>({0, 1, 1, 2, 9}));
  });
}

TEST_P(Property, FactorsQrAndUsesQ) {
  on_every_grid(2, [](Trial& trial) {
    const Index m = trial.size();
    const Qr qr = check_qr(trial, trial.matrix(m, trial.one_in(3) ? m / 6 : trial.size()));
    check_q(trial, qr, trial.size());
  });
}

TEST_P(LargeProperty, FactorsLargeMatrices) {
  on_a_few_grids(1, [](Trial& trial) {
    const Index n = trial.between(150, 330);
    check_lu(trial, n, trial.between(150, 330));
    check_cholesky(trial, n / 2 + 60, 1);
    check_qr(trial, trial.matrix(n, trial.between(150, 330)));
    check_qr(trial, trial.matrix(trial.between(3000, 6000), 11));
  });
}

TEST_P(Property, RanksWithoutDataTakePart) {
  on_every_grid(1, [](Trial& trial) {
    if (!trial.type().is_complex && !trial.type().is_single) {
      trial.use_blocks_of(4);
      for (const Index n : {0, 1, 3, 5}) {
        check_lu(trial, n, n);
        check_cholesky(trial, n, 1);
        check_qr(trial, trial.matrix(n, n));
      }
    }
  });
}

TEST_P(Property, FactorsRepeatBitForBit) {
  on_a_few_grids(1, [](Trial& trial) {
    const Dense a = trial.matrix(23, 19);
    Trial twin = trial;
    EXPECT_TRUE(same(lu_of(trial, a).factors, lu_of(twin, a).factors));
    EXPECT_TRUE(same(check_qr(trial, a).factors, check_qr(twin, a).factors));
  });
}

TEST_P(Property, LuWithoutPivotingIsExactOnSmallIntegers) {
  const Dense a = Dense::from_rows({{2, 4, 3, 5}, {-4, -7, -5, -8}, {6, 8, 2, 9}, {4, 9, -2, 14}});
  const Dense l_and_u =
      Dense::from_rows({{2, 4, 3, 5}, {-2, 1, 1, 2}, {3, -4, -3, 2}, {2, 1, 3, -4}});
  on_a_few_grids(2, [&](Trial& trial) {
    EXPECT_TRUE(same(lu_of(trial, a, Pivoting::none).factors, l_and_u));
  });
}

TEST_P(Property, LuTakesTheFirstOfEqualPivots) {
  on_a_few_grids(2, [](Trial& trial) {
    const Index first = trial.between(0, 12);
    const Dense a(30, 1, [&](Index i, Index) { return i < first ? 0.5 : trial.pick({-1, 1}); });
    EXPECT_THAT(lu_of(trial, a).info.pivots, ElementsAre(first));
  });
}

TEST_P(Property, LuFindsTheFirstZeroColumn) {
  on_a_few_grids(1, [](Trial& trial) {
    trial.use_blocks_of(32);
    const Index n = GetParam().piecewise ? 34 : 137;
    for (const Index column : {Index{13}, n - 1}) {
      const Dense zeros(n, 1);
      const Dense a = trial.matrix(n, n).with_block(0, column, zeros).with_block(0, n - 1, zeros);
      const Lu lu = lu_of(trial, a);
      EXPECT_EQ(lu.info.zero_pivot, column);
      EXPECT_TRUE(is_lu_of(a, lu.factors, lu.info.pivots, Pivoting::partial, trial.type()));
    }
    EXPECT_EQ(lu_of(trial, Dense(1, 1)).info.zero_pivot, 0);
  });
}

TEST_P(Property, LuKeepsPivotsInRangeAmongNans) {
  on_a_few_grids(1, [](Trial& trial) {
    for (const Index rarity : {1, 25}) {
      const Dense a(19, 19, [&](Index, Index) {
        return trial.one_in(rarity) ? not_a_number : trial.entry();
      });
      Index step = 0;
      for (const Index pivot : lu_of(trial, a).info.pivots) {
        EXPECT_TRUE(pivot >= step++ && pivot < 19) << pivot;
      }
      EXPECT_EQ(step, 19);
    }
  });
}

TEST_P(Property, LuTakesSubnormalPivots) {
  on_a_few_grids(1, [](Trial& trial) {
    trial.use_blocks_of(1);
    const Wide tiny = trial.type().round(trial.type().is_single ? 1e-40 : 1e-310);
    const Lu lu = lu_of(trial, Dense::from_rows({{0, tiny}, {tiny, 0}}));
    EXPECT_THAT(lu.info.pivots, ElementsAre(1, 1));
    EXPECT_TRUE(same(lu.factors, tiny * Dense::identity(2, 2)));
  });
}

TEST_P(Property, CholeskyFindsTheFirstBadColumn) {
  on_a_few_grids(1, [](Trial& trial) {
    Dense a = product_of_cholesky(Uplo::lower, trial.cholesky_factor(Uplo::lower, 20));
    const Index column = trial.between(0, 19);
    a(19, 19) = a(column, column) = 0;
    EXPECT_EQ(cholesky_breakdown(trial, trial.uplo(), a), column);

    trial.use_blocks_of(2);
    for (const Wide bad : {Wide(-1), not_a_number}) {
      const Dense spoiled = Dense::identity(8, 8).with_block(5, 5, Dense(1, 1, bad));
      for (const Uplo uplo : {Uplo::lower, Uplo::upper}) {
        EXPECT_EQ(cholesky_breakdown(trial, uplo, spoiled), 5);
      }
    }
  });
}

TEST_P(Property, FactorsQrOfHardInputs) {
  on_a_few_grids(1, [](Trial& trial) {
    int input = 0;
    for (const Dense& a : hard_inputs_for_qr(trial, trial.pick<Index>({7, 18, 60}), 7)) {
      MESHLA_TRACE(input++);
      check_qr(trial, a);
    }
  });
}

// These take one pass through the Gram matrix, two, and Householder's method, in turn.
TEST_P(LargeProperty, FactorsTallQrAtEveryCondition) {
  on_a_few_grids(1, [](Trial& trial) {
    const Index m = trial.between(500, 700);
    const Index n = trial.between(2, 7);
    const Dense common = trial.matrix(m, 1);
    for (const double distance : {3.0, 0.7, 0.1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9}) {
      MESHLA_TRACE(distance);
      Dense a = trial.matrix(m, n);
      for (Index j = 0; j < n; ++j) {
        for (Index i = 0; i < m; ++i)
          a(i, j) = trial.type().round(common(i, 0) + distance * a(i, j));
      }
      check_qr(trial, a);
    }
    for (const Dense& a : hard_inputs_for_qr(trial, m, n)) check_qr(trial, a);
  });
}

TEST(Factor, RefusesOperandsThatDoNotFitTogether) {
  on_first_ranks(2, [](MPI_Comm comm) {
    using Z = std::complex<double>;
    const Grid grid(comm);
    const Matrix<Z> square(grid, 3, 3);
    const Matrix<Z> wide(grid, 3, 4);
    const Matrix<Z> tall(grid, 4, 3);
    using Pivots = std::vector<Index>;
    const std::vector<std::function<void()>> calls{
        [&] { factor_cholesky(wide); },
        [&] { solve_cholesky(Uplo::lower, square, tall); },
        [&] { swap_rows(Pivots{3}, Direction::forward, square); },
        [&] {
          swap_rows(Pivots{0, 0}, Direction::forward, square);
        },
        [&] {
          swap_rows(Pivots{0, 1, 2, 2}, Direction::forward, square);
        },
        [&] {
          solve_lu(Op::none, square, Pivots{0, 1}, wide);
        },
        [&] {
          solve_lu(Op::none, square, Pivots{0, 1, 2}, tall);
        },
        [&] {
          solve_lu(Op::none, wide, Pivots{0, 1, 2}, square);
        },
        [&] { apply_q(Side::left, Op::none, tall, std::vector<Z>(3), square); },
        [&] { apply_q(Side::left, Op::none, square, std::vector<Z>(4), wide); },
        [&] { apply_q(Side::left, Op::transpose, square, std::vector<Z>(3), wide); },
        [&] { form_q(square, std::vector<Z>(3), wide); }};
    for (std::size_t call = 0; call < calls.size(); ++call) {
      EXPECT_THAT(calls[call], fails_with(Error::Kind::input)) << "call " << call;
    }
  });
}

}  // namespace
}  // namespace meshla::test
