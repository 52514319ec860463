#include "meshla/transpose.hpp"

#include "dist/transpose/paging.hpp"
#include "node_kernels/host/host_backend.hpp"
#include "tests/dist/core/property.hpp"
#include "tests/support/bits.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/late_backend.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

using Kind = Error::Kind;

/// Compares this rank's entries with those that `entry_at` gives for op(the input).
template <Scalar T>
testing::AssertionResult holds(Op op, const ConstMatrixRef<T>& a) {
  std::vector<T> entries(static_cast<std::size_t>(a.local().size()));
  const View<T> own(entries.data(), a.local().rows(), a.local().cols());
  a.grid().backend().queue().download(a.local(), own);
  const Layout layout = layout_of(a);
  const GridShape shape = a.grid().shape();
  const auto is =
      indices_held(a.rows(), layout.row_block, layout.source_row, a.grid().row(), shape.rows);
  const auto js =
      indices_held(a.cols(), layout.col_block, layout.source_col, a.grid().col(), shape.cols);
  return same_bits(own, [&](Index i, Index j) { return entry_at<T>(op, is.at(i), js.at(j)); });
}

template <Scalar T>
Matrix<T> with_entries(Matrix<T> a) {
  set_entries(a, [](Index i, Index j) { return entry_at<T>(i, j); });
  return a;
}

/// In an array with no more room than it must have, if it is wrapped.
template <Scalar T>
void check_there_and_back(const Grid& grid, Op op, Index m, Index n, const Placement& placement) {
  SCOPED_TRACE(describe_case("m, n, op", m, n, op) + ": " + describe(placement));
  Matrix<T> a(grid, m, n, placement.layout);
  const Layout layout = layout_of(a);
  std::optional<GuardedArray<T>> array;
  if (placement.wrapped) {
    const Index ld = std::max<Index>(a.local().rows(), 1) + placement.border_after;
    const Index capacity = std::max(ld * a.local().cols(), transposed(a).local().size());
    array.emplace(grid.backend(), grid.backend().queue(), Dense(capacity, 1), 0);
    a = Matrix<T>::wrap(grid, m, n, layout, array->view().data(), ld, capacity);
  }
  a = with_entries(std::move(a));
  EXPECT_TRUE(holds(op, transposed(a, op)));
  a.transpose_in_place(op);
  EXPECT_EQ(std::pair(a.rows(), a.cols()), std::pair(n, m));
  EXPECT_EQ(std::pair(layout_of(a).row_block, layout_of(a).col_block),
            std::pair(layout.row_block, layout.col_block));
  EXPECT_EQ(std::pair(layout_of(a).source_row, layout_of(a).source_col),
            std::pair(layout.source_row, layout.source_col));
  EXPECT_TRUE(holds(op, a));
  a.transpose_in_place(op);
  EXPECT_TRUE(holds(Op::none, a));
  if (array) array->read();
}

void check_there_and_back(Trial& trial, Index m, Index n, const Placement& placement) {
  const Op op = trial.pick({Op::transpose, Op::adjoint});
  trial.type().dispatch(
      [&]<class T> { check_there_and_back<T>(trial.grid(), op, m, n, placement); });
}

TEST_P(Property, TransposesInPlace) {
  on_every_grid(1, [](Trial& trial) {
    const Index m = trial.size();
    const Index n = trial.size();
    check_there_and_back(trial, m, n, trial.next_placement());
  });
}

TEST_P(LargeProperty, TransposesInWideBlocks) {
  on_a_few_grids(1, [](Trial& trial) {
    if (!trial.one_in(3)) return;
    const Index m = trial.pick<Index>({5, 331, 600, 40009});
    Placement placement = trial.next_placement();
    placement.layout.row_block = trial.pick<Index>({64, 100, 300});
    placement.layout.col_block = trial.pick<Index>({placement.layout.row_block, 81});
    check_there_and_back(trial, m, 300000 / m, placement);
  });
}

TEST_P(Property, AddsATranspose) {
  on_a_few_grids(3, [](Trial& trial) {
    const Index m = trial.size();
    const Dense x = trial.matrix(m, trial.size());
    const Dense y = trial.matrix(m, x.cols());
    const Wide alpha = trial.factor();
    const Wide beta = trial.factor();
    const Op op = trial.op();
    trial.run([&]<class T>(Operands<T>& operands) {
      const auto& sum = operands.output(unread_if_zero(beta, y));
      add_transposed(narrow<T>(alpha), op, operands.input(stored_as(op, unread_if_zero(alpha, x))),
                     narrow<T>(beta), sum.ref());
      EXPECT_TRUE(near(sum.read(), combine(alpha, x, beta, y), trial.type().tolerance(2)));
    });
  });
}

TEST(Transposition, RefusesAnArrayWithoutTheRoomAndLeavesItAlone) {
  on_first_ranks(2, [](MPI_Comm comm) {
    const Grid grid(comm, {.shape = GridShape{2, 1}, .backend = "host"});
    std::vector<double> array(64);
    // Each rank has 4 x 3 entries, and rank 0 is to have all 3 x 8.
    auto a = with_entries(Matrix<double>::wrap(grid, 8, 3, {4, 4}, array.data(), 4));
    EXPECT_THAT([&] { a.transpose_in_place(); },
                fails_with(Kind::input, "rank 0 wraps an array of 12 entries, but holds 3 x 8"));
    EXPECT_TRUE(holds(Op::none, a));
    auto gapped = Matrix<double>::wrap(grid, 8, 8, {4, 4}, array.data(), 5);
    EXPECT_THAT([&] { gapped.transpose_in_place(); }, fails_with(Kind::input, "gaps"));
    EXPECT_THAT([&] { release_row_major(std::move(gapped)); }, fails_with(Kind::input, "gaps"));
    EXPECT_THAT(
        [&] {
          Matrix<double>::wrap(grid, 8, 8, {4, 4}, array.data(), 5, 39);
        },
        fails_with(Kind::input, "capacity of 39"));
  });
}

TEST(Transposition, GrowsAndShrinksLargeStorage) {
  on_first_ranks(2, [](MPI_Comm comm) {
    const Grid grid(comm, {.shape = GridShape{2, 1}, .backend = "host", .threads = 1});
    auto a = with_entries(Matrix<std::complex<double>>(grid, 750'000, 6, {64, 64}));
    a.transpose_in_place();
    EXPECT_TRUE(holds(Op::transpose, a));
    a.transpose_in_place();
    EXPECT_TRUE(holds(Op::none, a));
  });
}

TEST(Transposition, AdoptsAndReleasesARowMajorArray) {
  on_first_ranks(2, [](MPI_Comm comm) {
    const Grid grid(comm, {.shape = GridShape{2, 1}, .backend = "host", .threads = 1});
    constexpr Index cols = 211;
    std::vector<float> array;
    for (const Index i : indices_held(700, 32, 0, grid.row(), 2)) {
      for (Index j = 0; j < cols; ++j) array.push_back(entry_at<float>(i, j));
    }
    const std::vector<float> original = array;
    Matrix<float> a = adopt_row_major(grid, 700, cols, {32, 32}, array.data());
    EXPECT_EQ(a.local().data(), array.data());
    EXPECT_TRUE(holds(Op::none, a));
    release_row_major(std::move(a));
    EXPECT_EQ(array, original);
  });
}

TEST(Transposition, NeedsFewSpareSlotsWhateverTheBlockSize) {
  constexpr Index n = 12000;
  constexpr Index width = n / 4;
  for (const Index block : {1, 7, 24, 250, 1000, 3000}) {
    const Axis before(n, block, 0, {Over::grid_cols, 4, world_rank() % 4});
    const Axis after(n, block, 0, {Over::grid_rows, 4, world_rank() / 2});
    const Index capacity = width * std::max(before.local_size(), after.local_size());
    const Paging paging({before, width}, {after, width}, capacity, width / 128, 1);
    EXPECT_LE(paging.spares(), width / 50) << block;
  }
}

TEST(Transposition, RunsInTheBackground) {
  on_first_ranks(1, [](MPI_Comm /*comm*/) {
    using T = std::complex<float>;
    for (const auto& backend : {make_late_backend(), host::make_backend({})}) {
      const AsyncTransposer transposer(backend);
      const std::vector<std::pair<Index, Index>> shapes{{1009, 300}, {7, 5000}, {3, 2}, {0, 4}};
      std::deque<std::vector<T>> arrays;
      std::vector<std::future<void>> futures;
      for (const auto& [m, n] : shapes) {
        T* const array = arrays.emplace_back(m * n).data();
        fill_by_position(View(array, m, n));
        futures.push_back(transposer.submit(array, m, n, Op::adjoint));
      }
      for (std::size_t k = 0; k < shapes.size(); ++k) {
        futures[k].get();
        EXPECT_TRUE(same_bits(View(arrays[k].data(), shapes[k].second, shapes[k].first),
                              [](Index i, Index j) { return entry_at<T>(Op::adjoint, i, j); }));
      }
      EXPECT_THAT([&] { transposer.submit<T>(nullptr, 2, 2).get(); },
                  fails_with(Kind::input, "null"));
    }
  });
}

}  // namespace
}  // namespace meshla::test
