#include "meshla/solver.hpp"

#include <cmath>

#include "node_kernels/backends.hpp"
#include "tests/dist/core/property.hpp"
#include "tests/dist/solver/read_back.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/factor_checks.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

struct Answer {
  Report report{};
  Dense x{0, 0};
};

template <Scalar T>
Answer answer_from(const Solution<T>& solution) {
  EXPECT_EQ(solution.x.has_value(), solution.report.ok());
  EXPECT_EQ(solution.report.message.empty(), solution.report.ok());
  return {solution.report, solution.x ? read_back(*solution.x) : Dense(0, 0)};
}

Answer solve(Trial& trial, const Dense& a, const Dense& b, const SolverOptions& options = {}) {
  Answer answer;
  trial.run([&](auto& operands) {
    answer = answer_from(Solver(clone(operands.input(a)), options).solve(operands.input(b)));
  });
  return answer;
}

Matrix<double> spread(const Grid& grid, const Dense& a, Index block) {
  Matrix<double> matrix(grid, a.rows(), a.cols(), {block, block});
  set_entries(matrix, [&](Index i, Index j) { return a(i, j).real(); });
  return matrix;
}

// In double precision, on all the ranks of `comm`.
Answer solve(const Dense& a, const Dense& b, const SolverOptions& options = {}, Index block = 4,
             MPI_Comm comm = MPI_COMM_WORLD) {
  const Grid grid(comm);
  return answer_from(Solver(spread(grid, a, block), options).solve(spread(grid, b, block)));
}

void on_four_ranks(const std::function<void(MPI_Comm)>& body) { on_first_ranks(4, body); }

Dense diagonal(const std::vector<double>& entries) {
  return {std::ssize(entries), std::ssize(entries),
          [&](Index i, Index j) { return i == j ? entries[i] : 0; }};
}

// Powers of two from 2^-30 to 2^30, which single precision also holds exactly.
Dense wild_diagonal(Random& random, Index n) {
  std::vector<double> entries(n);
  for (double& entry : entries) entry = std::ldexp(1.0, static_cast<int>(random.between(-30, 30)));
  return diagonal(entries);
}

// Partial pivoting swaps nothing, and doubles the last column at each step.
Dense growth_matrix(Index n) {
  return {n, n, [&](Index i, Index j) { return i == j || j == n - 1 ? 1 : i > j ? -1 : 0; }};
}

Dense laplacian(Random& random, Index n) {
  Dense a(n, n);
  for (Index i = 1; i < n; ++i) {
    for (const Index j : {i - 1, random.between(0, i - 1)}) {
      const double weight = 1.5 + random.entry().real();
      a(i, i) += weight;
      a(j, j) += weight;
      a(i, j) -= weight;
      a(j, i) -= weight;
    }
  }
  return a;
}

TEST_P(Property, SolverPicksTheMethodAndUndoesBadScaling) {
  on_a_few_grids(3, [](Trial& trial) {
    const Index n = trial.size() + 2;
    const Index extra = trial.size() + 1;
    const Dense left = wild_diagonal(trial, n);
    const Dense right = wild_diagonal(trial, n);
    const double tolerance = 8 * trial.type().tolerance(n + extra);
    const auto check = [&](Method expected, const Dense& a, const Dense& x, const Dense& weights,
                           Method asked = Method::automatic) {
      MESHLA_TRACE(expected, asked, a.rows(), a.cols());
      const Answer answer = solve(trial, a, a * x, {asked});
      EXPECT_EQ(answer.report.method, expected);
      EXPECT_THAT(answer.report.fallbacks, IsEmpty());
      EXPECT_EQ(answer.report.residual_norm.has_value(), a.rows() != a.cols());
      ASSERT_EQ(answer.report.status, Status::ok) << answer.report.message;
      EXPECT_TRUE(near(weights * answer.x, weights * x, tolerance));
    };
    const Dense plain_x = trial.matrix(n, 2);
    const Dense x(n, 2, [&](Index i, Index j) { return plain_x(i, j) / right(i, i); });
    const Dense spd = product_of_cholesky(Uplo::lower, trial.cholesky_factor(Uplo::lower, n));
    const Dense wide = trial.dominant(n, n + extra);

    switch (trial.between(0, 4)) {
      case 0:
        return check(Method::cholesky, right * spd * right, x, right);
      case 1:
        return check(Method::lu, left * trial.dominant(n, n), plain_x, Dense::identity(n, n));
      case 2:
        return check(Method::qr, left * spd, plain_x, Dense::identity(n, n), Method::qr);
      case 3:
        return check(Method::qr, trial.dominant(n + extra, n) * right, x, right);
      default:
        return check(Method::qr, left * wide, op_of(Op::adjoint, wide) * plain_x,
                     (1 / wide.largest_magnitude()) * Dense::identity(n + extra, n + extra));
    }
  });
}

TEST_P(Property, BackwardErrorIsAsDefinedAndNanForOneNan) {
  on_a_few_grids(1, [](Trial& trial) {
    const Index n = trial.size() + 1;
    const Dense x = trial.integers(n, 2);
    const Index row = trial.between(0, n - 1);
    const Dense twice = 2.0 * Dense::identity(n, n);
    Dense off = twice * x;
    off(row, 1) += 1;
    const auto largest_in = [&](const Dense& a) {
      return a.block({0, n}, {1, 2}).largest_magnitude();
    };
    const double expected = 1 / (2 * largest_in(x) + largest_in(off));
    Dense spoilt = x;
    spoilt(row, trial.between(0, 1)) = not_a_number;

    trial.run([&](auto& operands) {
      const auto error = [&](const Dense& a, const Dense& solution, const Dense& b) {
        return backward_error(operands.input(a), operands.input(solution), operands.input(b));
      };
      EXPECT_EQ(error(twice, x, twice * x), 0);
      EXPECT_NEAR(error(twice, x, off), expected, 1e-5 * expected);
      EXPECT_TRUE(std::isnan(error(twice, spoilt, twice * x)));
      EXPECT_TRUE(std::isnan(error(Dense(n + 1, n), spoilt, Dense(n + 1, 2))));
      // r = (2, 0), A^H r = 6, |A| = 5 and |b| = sqrt(41).
      EXPECT_NEAR(error(Dense::from_rows({{3}, {4}}), Dense(1, 1, 1), Dense::from_rows({{5}, {4}})),
                  6 / (5 * (5 + std::sqrt(41))), 1e-6);
    });
  });
}

TEST_P(Property, SolverFindsOneEntryThatIsNotHermitian) {
  on_a_few_grids(1, [](Trial& trial) {
    const Index n = 20;
    Dense a = product_of_cholesky(Uplo::lower, trial.cholesky_factor(Uplo::lower, n));
    const Index row = trial.between(0, n - 1);
    const bool on_diagonal = trial.type().is_complex && trial.one_in(2);
    a(row, on_diagonal ? row : (row + trial.between(1, n - 1)) % n) +=
        on_diagonal ? Wide(0, 0.01) : 0.01;
    // The test is relative to the diagonal.
    const Dense tiny = 0x1p-60 * a;
    trial.run([&](auto& operands) {
      EXPECT_THAT([&] { Solver(clone(operands.input(tiny)), {Method::cholesky}).report(); },
                  fails_with(Error::Kind::input, "Hermitian"));
    });
    EXPECT_EQ(solve(trial, tiny, Dense(n, 1)).report.method, Method::lu);
  });
}

TEST(Solver, TinySystemsOnAnyNumberOfRanks) {
  Random random(1);
  for (const Index n : {0, 1, 3, 5}) {
    const Dense a = product_of_cholesky(Uplo::lower, random.cholesky_factor(Uplo::lower, n));
    const Dense x = random.matrix(n, 1);
    for (const int ranks : {1, 3, 4, 5, 7}) {
      on_first_ranks(ranks, [&](MPI_Comm comm) {
        for (const Method method : {Method::automatic, Method::lu, Method::qr}) {
          MESHLA_TRACE(n, ranks, method);
          EXPECT_TRUE(near(solve(a, a * x, {method}, 4, comm).x, x, 1e-14));
        }
      });
    }
  }
  EXPECT_TRUE(same(solve(Dense(0, 3), Dense(0, 1)).x, Dense(3, 1)));
  EXPECT_EQ(solve(Dense(4, 0), Dense(4, 1, 1)).report.residual_norm, 2);
  EXPECT_EQ(solve(Dense::identity(3, 3), Dense(3, 0)).x.rows(), 3);
}

TEST(Solver, BadScalingIsNotSingularity) {
  for (const Method method : {Method::automatic, Method::lu, Method::qr}) {
    for (const double size : {1e-20, 1e-310, 1e300}) {
      const Answer answer = solve(diagonal({size, 1}), Dense::from_rows({{size}, {1}}), {method});
      EXPECT_TRUE(near(answer.x, Dense(2, 1, 1), 1e-15)) << size << answer.report.message;
      EXPECT_GT(answer.report.rcond, 0.1);
    }
  }
  const Dense tall = Random(2).matrix(9, 3);
  const Dense b = Random(3).matrix(9, 1);
  for (const double size : {1e200, 1e-200}) {
    EXPECT_TRUE(near(solve(size * tall, size * b).x, solve(tall, b).x, 1e-14)) << size;
  }
}

TEST(Solver, GrowthMatrixIsSolvedThroughQr) {
  on_four_ranks([](MPI_Comm comm) {
    for (const Index n : {200, 1100}) {
      const Dense a = growth_matrix(n);
      const Dense x = Random(n).matrix(n, 1);
      const Answer answer = solve(a, a * x, {}, 32, comm);
      EXPECT_EQ(answer.report.method, Method::qr);
      EXPECT_THAT(answer.report.fallbacks, ElementsAre(StartsWith("lu: ")));
      EXPECT_TRUE(near(answer.x, x, 1e-11));
      // The matrix is well conditioned, whatever its LU factors suggest.
      EXPECT_EQ(solve(a, a * x, {Method::lu}, 32, comm).report.status, Status::inaccurate);
    }
  });
}

TEST(Solver, RefinementRepairsModerateGrowth) {
  const Dense a = growth_matrix(40);
  const Dense x = Random(4).matrix(40, 1);
  const Answer answer = solve(a, a * x, {Method::lu});
  EXPECT_GE(answer.report.refinements, 1);
  EXPECT_TRUE(near(answer.x, x, 1e-13));
}

TEST(Solver, LaplacianIsSingularByEveryMethod) {
  on_four_ranks([](MPI_Comm comm) {
    int through_cholesky = 0;
    for (const Index n : {2, 10, 31, 64, 77, 100, 150, 151}) {
      Random random(n);
      const Dense a = laplacian(random, n);
      const Dense consistent = a * random.matrix(n, 1);
      for (const Method method : {Method::automatic, Method::lu, Method::qr}) {
        MESHLA_TRACE(n, method);
        const Report report = solve(a, consistent, {method}, 8, comm).report;
        EXPECT_EQ(report.status, Status::singular);
        through_cholesky += report.method == Method::cholesky ? 1 : 0;
      }
    }
    EXPECT_GT(through_cholesky, 0) << "no case ran through Cholesky";
  });
}

TEST(Solver, EqualColumnsOrRowsAreRankDeficient) {
  const Dense distinct = Random(5).matrix(30, 6);
  const Dense a = distinct.with_block(0, 4, distinct.block({0, 30}, {1, 2}));
  EXPECT_EQ(solve(a, Dense(30, 1, 1)).report.status, Status::rank_deficient);
  EXPECT_EQ(solve(op_of(Op::adjoint, a), Dense(6, 1, 1)).report.status, Status::rank_deficient);
}

TEST(Solver, FallsBackOnlyWhenLeftTheChoice) {
  const Dense b = Dense::from_rows({{3}, {3}});
  const Dense indefinite = Dense::from_rows({{1, 2}, {2, 1}});
  const Answer by_lu = solve(indefinite, b);
  EXPECT_THAT(by_lu.report.fallbacks, ElementsAre(StartsWith("cholesky: ")));
  EXPECT_TRUE(near(by_lu.x, Dense(2, 1, 1), 1e-15));
  EXPECT_EQ(solve(indefinite, b, {Method::cholesky}).report.status, Status::not_positive_definite);

  const Dense needs_swap = Dense::from_rows({{0, 3}, {3, 0}});
  EXPECT_EQ(solve(needs_swap, b, {Method::lu, Pivoting::none}).report.status, Status::breakdown);
  EXPECT_TRUE(near(solve(needs_swap, b, {.pivoting = Pivoting::none}).x, Dense(2, 1, 1), 1e-15));
}

TEST(Solver, AnAnswerThatOverflowsIsRetriedRefusedAndCostsNoLaterSolve) {
  const Grid grid(MPI_COMM_WORLD);
  Solver solver(spread(grid, diagonal({1e-200, 1}), 1));
  const Answer lost = answer_from(solver.solve(spread(grid, Dense(2, 1, 1e200), 1)));
  EXPECT_EQ(lost.report.status, Status::inaccurate);
  EXPECT_EQ(lost.report.method, Method::qr);
  const Answer next = answer_from(solver.solve(spread(grid, Dense(2, 1, 1e-200), 1)));
  EXPECT_TRUE(near(next.x, Dense::from_rows({{1}, {0}}), 1e-15));
}

TEST(Solver, SaysHowManyDigitsAreLeft) {
  const Dense a = Dense::from_rows({{1, 1}, {1, 1 + 0x1p-40}});
  EXPECT_EQ(solve(a, Dense(2, 1, 1)).report.digits_left, 3);
  EXPECT_EQ(solve(Dense::identity(2, 2), Dense(2, 1, 1)).report.digits_left, std::nullopt);
}

TEST_P(LargeProperty, SolverTakesManyRightHandSidesAndRepeatsBitForBit) {
  on_a_few_grids(1, [](Trial& trial) {
    const Index n = 37;
    const Dense a = trial.dominant(n, n);
    // More than one batch, with a column of zeros.
    const Dense x = trial.matrix(n, 140).with_block(0, 130, Dense(n, 1));
    trial.run([&](auto& operands) {
      Solver solver(clone(operands.input(a)));
      const auto b = operands.input(a * x);
      const Answer first = answer_from(solver.solve(b));
      EXPECT_TRUE(near(first.x, x, trial.type().tolerance(n)));
      EXPECT_TRUE(same(answer_from(solver.solve(b)).x, first.x));
    });
  });
}

// The host backend, with a record of the most bytes held at once.
class CountingBackend : public Backend {
 public:
  std::string name() const override { return host_->name(); }
  Facts facts() const override { return host_->facts(); }
  bool host_accessible() const override { return true; }
  Memory allocate_staging(std::size_t bytes) override { return allocate(bytes); }
  std::size_t available_memory() const override { return host_->available_memory(); }
  int memory_pool() const override { return host_->memory_pool(); }
  Queue& queue() override { return host_->queue(); }
  Queue& priority_queue() override { return host_->priority_queue(); }

  Memory allocate(std::size_t bytes) override {
    Memory memory = host_->allocate(bytes);
    peak = std::max(peak, held += bytes);
    return {memory.release(), [this, bytes, free = memory.get_deleter()](std::byte* first) {
              held -= bytes;
              free(first);
            }};
  }

  std::size_t held = 0;
  std::size_t peak = 0;

 private:
  std::shared_ptr<Backend> host_ = make_backend("host", {});
};

TEST(Solver, HoldsOneCopyEvenWhenItFallsBack) {
  on_four_ranks([](MPI_Comm comm) {
    constexpr Index n = 256;
    constexpr Index block = 16;
    const auto backend = std::make_shared<CountingBackend>();
    const Grid grid(comm, {.custom_backend = backend});
    const auto fallbacks = [&] {
      Solver solver(spread(grid, growth_matrix(n), block));
      return solver.solve(spread(grid, Dense(n, 1, 1), block)).report.fallbacks.size();
    };
    // The first solve sizes the grid's own workspace, which later ones share.
    fallbacks();
    const std::size_t workspace = backend->peak = backend->held;
    EXPECT_EQ(fallbacks(), 1);

    const double promised = Solver<double>::local_bytes(grid, n, n, 1, {block, block});
    const double matrix = Matrix<double>::local_bytes(grid, n, n, {block, block});
    EXPECT_GT(backend->peak - workspace, 2 * matrix);
    EXPECT_LE(backend->peak - workspace, promised);
    EXPECT_LT(promised, 2.1 * matrix);
  });
}

TEST(Solver, RefusesBadInputOnAllRanks) {
  const Dense a = Dense::identity(9, 9);
  const Dense b(9, 1, 1);
  const Dense nan(1, 1, not_a_number);
  EXPECT_THAT([&] { solve(a.with_block(8, 2, nan), b); }, fails_with(Error::Kind::input, "NaN"));
  EXPECT_THAT([&] { solve(a, b.with_block(8, 0, nan)); }, fails_with(Error::Kind::input, "NaN"));
  EXPECT_THAT([&] { solve(a, Dense(8, 1)); }, fails_with(Error::Kind::input, "8 rows"));
  EXPECT_THAT([&] { solve(Dense(9, 2), b, {Method::lu}); },
              fails_with(Error::Kind::input, "square"));
}

}  // namespace
}  // namespace meshla::test
