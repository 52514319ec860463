#include "meshla/grid.hpp"

#include <algorithm>
#include <new>

#include "meshla/factor.hpp"
#include "tests/dist/core/operand.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/factor_checks.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

using Kind = Error::Kind;

GridOptions distributed_options() {
  Tuning tuning = load_tuning("host");
  tuning.keep_distributed = true;
  return {.threads = 1, .tuning = tuning};
}

TEST(GridShape, UsesAllRanksAndSuitsTheMatrix) {
  for (int ranks = 1; ranks <= 64; ++ranks) {
    const GridShape square = GridShape::for_matrix(ranks, 50000, 50000);
    EXPECT_EQ(square.rows * square.cols, ranks);
    EXPECT_EQ(GridShape::for_matrix(ranks, 10'000'000, 64), (GridShape{ranks, 1}));
    const GridShape empty = GridShape::for_matrix(ranks, 0, 0);
    EXPECT_EQ(empty.rows * empty.cols, ranks);
  }
  EXPECT_EQ(GridShape::for_matrix(64, 50000, 50000), (GridShape{8, 8}));
}

TEST(Grid, NumbersRanksRowByRowOnItsOwnCommunicator) {
  on_first_ranks(6, [](MPI_Comm comm) {
    const Grid grid(comm, {.shape = GridShape{2, 3}, .threads = 2});
    EXPECT_EQ(grid.shape(), (GridShape{2, 3}));
    EXPECT_EQ(grid.size(), 6);
    EXPECT_EQ(grid.rank(), world_rank());
    EXPECT_EQ(grid.row(), world_rank() / 3);
    EXPECT_EQ(grid.col(), world_rank() % 3);
    EXPECT_EQ(grid.threads(), 2);
    int relation = MPI_UNEQUAL;
    MPI_Comm_compare(comm, grid.comm(), &relation);
    EXPECT_EQ(relation, MPI_CONGRUENT);
    EXPECT_TRUE(Grid(grid) == grid);
    EXPECT_FALSE(Grid(comm) == grid);
  });
}

TEST(Grid, RefusesBadOptionsOnAllRanks) {
  on_first_ranks(3, [](MPI_Comm comm) {
    const auto making = [comm](const GridOptions& options) {
      return [comm, options] { const Grid grid(comm, options); };
    };
    EXPECT_THAT(making({.shape = GridShape{2, 2}}), testing::Throws<Error>());
    EXPECT_THAT(making({.shape = GridShape{-1, -3}}), fails_with(Kind::input));
    EXPECT_THAT(making({.backend = "abacus"}), fails_with(Kind::input, "abacus"));
    EXPECT_THAT(making({.threads = -1}), fails_with(Kind::input));
    EXPECT_THAT(making({.config = "missing.toml"}), fails_with(Kind::input, "missing.toml"));
    EXPECT_THAT(making({.tuning = Tuning{}}), fails_with(Kind::input));
  });
}

TEST(Grid, GivesAllRanksTheErrorOfTheLowest) {
  const Grid grid(MPI_COMM_WORLD);
  const auto failing_from = [&](int first, const std::function<void()>& step) {
    return [&grid, first, step] {
      grid.all_or_none([&] {
        if (grid.rank() >= first) step();
      });
    };
  };
  EXPECT_THAT(
      failing_from(3, [] { throw Error(Kind::numerical, std::to_string(world_rank()) + " {}"); }),
      fails_with(Kind::numerical, "3 {}"));
  EXPECT_THAT(failing_from(6, [] { throw std::bad_alloc(); }), fails_with(Kind::resource));
  EXPECT_THAT(failing_from(6, [] { throw std::runtime_error("foreign"); }),
              testing::ThrowsMessage<std::exception>(testing::HasSubstr("foreign")));
  int steps = 0;
  grid.all_or_none([&] { ++steps; });
  EXPECT_EQ(steps, 1);
}

TEST(Grid, AddsUpTheMemoryThatTheRanksOfANodeNeed) {
  const Grid grid(MPI_COMM_WORLD);
  const double half = static_cast<double>(grid.backend().available_memory()) / 2;
  EXPECT_NO_THROW(grid.require_memory(1000, "a trifle"));
  EXPECT_THAT([&] { grid.require_memory(half, "the feast"); },
              fails_with(Kind::resource, "the feast"));
}

TEST(Grid, ReportsProgressThatNeverFalls) {
  on_first_ranks(4, [](MPI_Comm comm) {
    std::vector<double> fractions{0};
    GridOptions options = distributed_options();
    options.progress = [&](std::string_view, double fraction) { fractions.push_back(fraction); };
    const Operand<double> a(Grid(comm, options), Random(1).matrix(60, 60), {{8, 8}}, 0);
    factor_lu(a.ref());
    EXPECT_GT(fractions.size(), 3);
    EXPECT_TRUE(std::is_sorted(fractions.begin(), fractions.end()));
    EXPECT_EQ(fractions.back(), 1);
  });
}

TEST(Grid, HalvesOfASplitCommunicatorRunDifferentSolves) {
  const bool even = world_rank() % 2 == 0;
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, even ? 0 : 1, -world_rank(), &half);
  const Grid grid(half, distributed_options());
  MPI_Comm_free(&half);

  Random random(1);
  const Index n = even ? 90 : 41;
  const Dense matrix =
      even ? random.dominant(n, n)
           : product_of_cholesky(Uplo::lower, random.cholesky_factor(Uplo::lower, n));
  const Dense x = random.matrix(n, 3);
  const Operand<double> a(grid, matrix, {{4, 4}}, 0);
  const Operand<double> b(grid, matrix * x, {{4, 4}}, 0);
  if (even) {
    solve_lu(Op::none, a.ref(), factor_lu(a.ref()).pivots, b.ref());
  } else {
    EXPECT_EQ(factor_cholesky(a.ref()), std::nullopt);
    solve_cholesky(Uplo::lower, a.ref(), b.ref());
  }
  EXPECT_TRUE(near(b.read(), x, random.type().tolerance(n)));
}

}  // namespace
}  // namespace meshla::test
