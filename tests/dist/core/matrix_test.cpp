#include "meshla/matrix.hpp"

#include "tests/dist/core/property.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

using Kind = Error::Kind;

TEST_P(Property, SetsGathersAndClones) {
  on_every_grid(1, [](Trial& trial) {
    const Index m = trial.size();
    const Index n = trial.size();
    const Dense a = trial.matrix(m, n);
    trial.run([&]<class T>(Operands<T>& operands) {
      const auto& out = operands.output(Dense(m, n, not_a_number));
      Index calls = 0;
      set_entries(out.ref(), [&](Index i, Index j) {
        ++calls;
        return narrow<T>(a(i, j));
      });
      EXPECT_EQ(calls, out.ref().local().size());
      EXPECT_TRUE(same(out.read(), a));

      const Matrix<T> copy = clone(out.ref());
      set_entries(out.ref(), [](Index, Index) { return T{}; });
      EXPECT_TRUE(same(Dense::from_columns(m, n, gather(copy)), a));
      const Matrix<T> fresh(trial.grid(), m, n, layout_of(copy));
      EXPECT_TRUE(same(Dense::from_columns(m, n, gather(fresh)), Dense(m, n)));
    });
  });
}

TEST_P(Property, RedistributesBetweenLayouts) {
  on_every_grid(3, [](Trial& trial) {
    const Index m = trial.size();
    const Dense a = trial.matrix(m, trial.size());
    const Op op = trial.op();
    MESHLA_TRACE(op);
    trial.run([&](auto& operands) {
      const auto& to = operands.output(Dense(a.rows(), a.cols(), not_a_number));
      redistribute(operands.input(stored_as(op, a)), to.ref(), op);
      EXPECT_TRUE(same(to.read(), a));
    });
  });
}

TEST_P(Property, RedistributesBetweenGrids) {
  on_every_grid(1, [](Trial& trial) {
    const Grid& grid = trial.grid();
    int rows = static_cast<int>(trial.between(1, grid.size()));
    while (grid.size() % rows != 0) --rows;
    const std::shared_ptr<Backend> borrowed(&grid.backend(), [](Backend*) {});
    const Grid other(grid.comm(),
                     {.shape = GridShape{rows, grid.size() / rows}, .custom_backend = borrowed});
    const Placement placement = Trial(trial, other, 0).next_placement();
    const Index m = trial.size();
    const Dense a = trial.matrix(m, trial.size());
    const Op op = trial.op();
    MESHLA_TRACE(rows, op);
    SCOPED_TRACE(describe(placement));
    trial.run([&]<class T>(Operands<T>& operands) {
      const Operand<T> there(other, 2 * op_of(op, a), placement, output_guard);
      redistribute(operands.input(a), there.ref(), op);
      EXPECT_TRUE(same(there.read(), op_of(op, a)));
      const auto& back = operands.output(2 * a);
      redistribute(there.ref(), back.ref(), op);
      EXPECT_TRUE(same(back.read(), a));
    });
  });
}

TEST(Matrix, RefusesBadShapesAndLayoutsOnAllRanks) {
  on_first_ranks(4, [](MPI_Comm comm) {
    const Grid grid(comm, {.shape = GridShape{2, 2}});
    const auto making = [&](Index m, Index n, Layout layout) {
      return [=] { const Matrix<double> a(grid, m, n, layout); };
    };
    EXPECT_THAT(making(-1, 4, {}), fails_with(Kind::input));
    EXPECT_THAT(making(4, 4, {-2, 2}), fails_with(Kind::input));
    EXPECT_THAT(making(4, 4, {2, 2, 2, 0}), fails_with(Kind::input));
    EXPECT_THAT(making(4, 4, {2, 2, 0, -1}), fails_with(Kind::input));
    EXPECT_THAT(making(Index{1} << 40, Index{1} << 40, {}), testing::Throws<Error>());

    // Only the first row of ranks holds three rows.
    std::vector<double> local(9);
    EXPECT_THAT(
        [&] {
          Matrix<double>::wrap(grid, 5, 5, {2, 2}, local.data(), 2);
        },
        fails_with(Kind::input));

    const Matrix<double> a(grid, 5, 4);
    EXPECT_THAT([&] { a.block({0, 6}, {0, 4}); }, fails_with(Kind::input));
    EXPECT_THAT([&] { a.block({0, 5}, {-1, 4}); }, fails_with(Kind::input));
    EXPECT_THAT([&] { a.row_block({3, 2}); }, fails_with(Kind::input));
    EXPECT_THAT([&] { redistribute(a, Matrix<double>(grid, 4, 5)); }, fails_with(Kind::input));
    EXPECT_THAT([&] { redistribute(a, Matrix<double>(Grid(MPI_COMM_SELF), 5, 4)); },
                fails_with(Kind::input));
  });
}

TEST(Matrix, TakesLittleMoreThanItsShare) {
  const Grid grid(MPI_COMM_WORLD);
  const double share = 8 * 1e6 * 1e6 / grid.size();
  EXPECT_NEAR(Matrix<double>::local_bytes(grid, 1'000'000, 1'000'000), share, 0.01 * share);
}

}  // namespace
}  // namespace meshla::test
