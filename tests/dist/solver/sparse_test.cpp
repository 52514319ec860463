#include "tests/dist/core/property.hpp"
#include "tests/dist/solver/read_back.hpp"
#include "tests/dist/solver/sparse_operands.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

/// Triplets in the order of the rows, with repeats, empty rows, and now and then a full one.
struct Entries {
  Entries(Trial& trial, Index m, Index n) {
    const Index reach = trial.pick<Index>({1, 3, n});
    const bool ascending = trial.one_in(2);
    for (Index i = 0; i < m; ++i) {
      std::vector<Index> row(n == 0 ? 0 : trial.one_in(20) ? 2 * n : trial.between(0, 5));
      for (Index& j : row) j = std::clamp<Index>(i + trial.between(-reach, reach), 0, n - 1);
      if (ascending) std::sort(row.begin(), row.end());
      if (ascending) row.erase(std::unique(row.begin(), row.end()), row.end());
      columns.insert(columns.end(), row.begin(), row.end());
      rows.resize(columns.size(), i);
      starts.push_back(std::ssize(columns));
    }
  }

  std::vector<Index> starts{0};
  std::vector<Index> rows;
  std::vector<Index> columns;
};

template <Scalar T>
void check_products(Trial& trial) {
  const Grid& grid = trial.grid();
  const Index m = trial.size();
  const Index n = trial.one_in(2) ? m : trial.size();
  const SparseOptions options{
      trial.pick<Index>({1, 1, 1, 3, 4, 9, 32}),
      trial.one_in(2) ? std::optional(trial.next_placement().layout) : std::nullopt};
  const Entries entries(trial, m, n);
  std::vector<Index> cuts{0, m};
  for (int rank = 1; rank < grid.size(); ++rank) cuts.push_back(trial.between(0, m));
  std::sort(cuts.begin(), cuts.end());
  const bool by_triplets = trial.one_in(2);
  MESHLA_TRACE(m, n, options.samples, options.block_cyclic.has_value(), by_triplets);

  // With triplets, the ranks give the rows in reverse.
  const int share = by_triplets ? grid.size() - 1 - grid.rank() : grid.rank();
  const Range given{entries.starts[cuts[share]], entries.starts[cuts[share + 1]]};
  const auto own = [&](const std::vector<Index>& all) {
    return std::span(all).subspan(given.begin, given.size());
  };
  std::vector<Index> starts;
  for (Index i = cuts[share]; i <= cuts[share + 1]; ++i)
    starts.push_back(entries.starts[i] - given.begin);

  std::optional<SparseMatrix<T>> a;
  for (int round = 0; round < 2; ++round) {
    const Dense values = trial.integers(options.samples, std::ssize(entries.rows));
    std::vector<Dense> samples(options.samples, Dense(m, n));
    std::vector<T> own_values;
    for (Index k = 0; k < values.cols(); ++k) {
      for (Index s = 0; s < options.samples; ++s) {
        samples[s](entries.rows[k], entries.columns[k]) += values(s, k);
        if (given.begin <= k && k < given.end) own_values.push_back(narrow<T>(values(s, k)));
      }
    }
    if (a) {
      a->set_values(own_values);
    } else if (by_triplets) {
      a = SparseMatrix<T>::from_triplets(
          grid, m, n, {own(entries.rows), own(entries.columns), own_values}, options);
    } else {
      a = SparseMatrix<T>::from_rows(grid, n, {starts, own(entries.columns), own_values}, options);
      EXPECT_EQ(a->row_partition(), Partition(cuts));
    }

    const Wide alpha = trial.pick({1, -2, 0});
    const Wide beta = trial.pick({0, 1, 3});
    const Dense x = trial.integers(n, options.samples);
    const Dense y = unread_if_zero(beta, trial.integers(m, options.samples));
    Vector<T> result = filled(a->make_y(), y);
    multiply(narrow<T>(alpha), *a, filled(a->make_x(), unread_if_zero(alpha, x)), narrow<T>(beta),
             result);
    EXPECT_TRUE(same(contents(result), combine(alpha, samples * x, beta, y)));
    const Index s = trial.between(0, options.samples - 1);
    EXPECT_TRUE(same(read_back<T>(a->to_dense({2, 3}, s)), samples[s]));
  }
}

TEST_P(LargeProperty, SparseProductsAreExactInAnyLayout) {
  on_every_grid(
      1, [](Trial& trial) { trial.type().dispatch([&]<class T> { check_products<T>(trial); }); });
}

TEST_P(LargeProperty, VectorsMoveToAndFromDenseMatrices) {
  on_a_few_grids(2, [](Trial& trial) {
    trial.run([&]<class T>(Operands<T>& operands) {
      const Index samples = trial.pick<Index>({1, 2, 8});
      const Dense from = trial.matrix(trial.size(), trial.pick<Index>({1, samples}));
      const Dense expected(from.rows(), samples,
                           [&](Index i, Index s) { return from(i, s % from.cols()); });
      Vector<T> vector(trial.grid(), Partition::even(from.rows(), trial.grid().size()), samples);
      redistribute(operands.input(from), vector);
      EXPECT_TRUE(same(contents(vector), expected));
      const Operand<T>& to = operands.output(Dense(from.rows(), samples, not_a_number));
      redistribute(vector, to.ref());
      EXPECT_TRUE(same(to.read(), expected));
    });
  });
}

void on_four_ranks(const std::function<void(const Grid&, const std::optional<Layout>&)>& body) {
  on_first_ranks(4, [&](MPI_Comm comm) {
    body(Grid(comm, {.shape = GridShape{4, 1}}), {});
    body(Grid(comm, {.shape = GridShape{2, 2}}), Layout{3, 2});
  });
}

TEST(Sparse, AwkwardRowsKeepTheCallersOrder) {
  const Dense one_heavy_row(60, 60, [](Index i, Index j) {
    return i == 41 ? j + 1.0 : i == j && i % 7 != 0 ? 2 : 0;
  });
  on_four_ranks([&](const Grid& grid, const std::optional<Layout>& layout) {
    for (const Dense& entries : {Dense::identity(2, 2), one_heavy_row, Dense(5, 3), Dense(0, 0)}) {
      const auto a = sparse_from<double>(grid, {entries}, layout);
      const Dense x(a.cols(), 1, [](Index i, Index) { return i + 1.0; });
      Vector<double> y = a.make_y();
      multiply(1, a, filled(a.make_x(), x), 0, y);
      EXPECT_TRUE(same(contents(y), entries * x));
    }
  });
}

TEST(Sparse, NanOrInfInXReachesOnlyItsRows) {
  const Dense entries(40, 40,
                      [](Index i, Index j) { return i == j || (j == 0 && i % 9 == 0) ? 1.0 : 0; });
  on_four_ranks([&](const Grid& grid, const std::optional<Layout>& layout) {
    const auto a = sparse_from<double>(grid, {entries}, layout);
    for (const double bad : {not_a_number.real(), std::numeric_limits<double>::infinity()}) {
      Vector<double> y = a.make_y();
      multiply(1, a, filled(a.make_x(), Dense(40, 1, 5).with_block(0, 0, Dense(1, 1, bad))), 0, y);
      const Dense result = contents(y);
      for (Index i = 0; i < 40; ++i) EXPECT_EQ(result(i, 0) == Wide(5), i % 9 != 0) << i;
    }
  });
}

TEST(Sparse, GeneratorsGiveOneMatrixOnAnyGridAndBalanceIt) {
  for (const char* source : {"poisson3d:4", "stencil7:3", "stencil27:4", "powerlaw:90",
                             "shortrows:70", "blocks4:50", "random:9x7"}) {
    on_four_ranks([&](const Grid& grid, const std::optional<Layout>& layout) {
      const Dense alone = read_back<double>(read_matrix<double>(Grid(MPI_COMM_SELF), source));
      EXPECT_TRUE(same(
          read_back<double>(read_sparse_matrix<double>(grid, source, layout).to_dense()), alone))
          << source;
    });
  }
  on_first_ranks(2, [](MPI_Comm comm) {
    const TempDir dir(comm);
    std::string file = "%%MatrixMarket matrix coordinate pattern general\n100 100 1000\n";
    for (int k = 0; k < 1000; ++k)
      file += std::to_string(k / 100 + 1) + " " + std::to_string(k % 100 + 1) + "\n";
    const auto a = read_sparse_matrix<double>(Grid(comm), dir.write("top.mtx", file));
    EXPECT_EQ(a.row_partition().rows_of(0), (Range{0, 6}));
    EXPECT_TRUE(
        same(read_back<double>(a.to_dense()), Dense(100, 100).with_block(0, 0, Dense(10, 100, 1))));
  });
}

// Large enough that the inner product pauses for MPI, and that sorting takes several buckets.
TEST(Sparse, ALargeLaplacianOfOnesLeavesTheBoundary) {
  on_first_ranks(2, [](MPI_Comm comm) {
    constexpr Index side = 56;
    Tuning tuning = load_tuning("host");
    tuning.keep_distributed = true;
    for (const auto& layout : {std::optional<Layout>(), std::optional(Layout{100, 100})}) {
      const auto a =
          read_sparse_matrix<float>(Grid(comm, {.tuning = tuning}), "poisson3d:56", layout);
      EXPECT_EQ(a.entries(), (7 * side - 6) * side * side);
      Vector<float> y = a.make_y();
      multiply(1, a, filled(a.make_x(), Dense(a.cols(), 1, 1)), 0, y);
      const auto outer = [](Index at) { return at % side == 0 || at % side == side - 1 ? 1.0 : 0; };
      EXPECT_TRUE(same(contents(y), Dense(a.rows(), 1, [&](Index i, Index) {
                         return outer(i) + outer(i / side) + outer(i / side / side);
                       })));
    }
  });
}

TEST(Sparse, BadInputOnOneRankIsOneErrorOnAll) {
  using Sparse = SparseMatrix<double>;
  const auto refused = [](const std::string& text) { return fails_with(Error::Kind::input, text); };
  on_first_ranks(3, [&](MPI_Comm comm) {
    const Grid grid(comm);
    const std::vector<Index> starts{0, 1};
    const std::vector<Index> good{0};
    const std::vector<Index> bad{grid.rank() == 1 ? 3 : 0};
    const std::vector<double> one{1};
    EXPECT_THAT(
        [&] {
          Sparse::from_rows(grid, 3, {starts, bad, one});
        },
        refused("column 3 is outside"));
    EXPECT_THAT(
        [&] {
          Sparse::from_rows(grid, 3, {bad, good, one});
        },
        refused("starts of sparse rows"));
    EXPECT_THAT(
        [&] {
          Sparse::from_triplets(grid, 3, 3, {bad, good, one});
        },
        refused("row 3 is outside"));
    EXPECT_THAT(
        [&] {
          Sparse::from_rows(grid, 3, {starts, good, one}, {2});
        },
        refused("1 values for 1 entries of 2 samples"));
    EXPECT_THAT(
        [&] {
          Sparse::from_rows(grid, 3, {starts, good, one}, {33});
        },
        refused("1 to 32 samples"));
    EXPECT_THAT([&] { read_sparse_matrix<double>(grid, "poisson3d:20000"); },
                fails_with(Error::Kind::resource, "needs"));

    const Sparse a = Sparse::from_rows(grid, 3, {starts, good, one});
    Vector<double> x = a.make_x();
    EXPECT_THAT([&] { multiply(1, a, x, 0, x); }, refused("both sides"));
    EXPECT_THAT(
        [&] {
          multiply(1, a, Vector<double>(grid, Partition({0, 3, 3, 3})), 0, x);
        },
        refused("partitions"));

    const std::vector<std::string> unlike{"poisson3d:3", "stencil7:3", "stencil27:3"};
    EXPECT_THAT([&] { read_ensemble<double>(grid, unlike); },
                refused("\"stencil27:3\": row 1 has entries in other columns"));
    EXPECT_TRUE(same(
        read_back<double>(read_ensemble<double>(grid, std::span(unlike).first(2)).to_dense({}, 1)),
        read_back<double>(read_matrix<double>(grid, "stencil7:3"))));
  });
}

}  // namespace
}  // namespace meshla::test
