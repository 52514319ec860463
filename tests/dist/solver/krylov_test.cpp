#include "dist/sparse/state.hpp"
#include "tests/dist/core/property.hpp"
#include "tests/dist/solver/read_back.hpp"
#include "tests/dist/solver/sparse_operands.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/files.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

constexpr std::array methods{Method::cg, Method::gmres, Method::bicgstab};

double length(const Dense& x) {
  double norm = 0;
  for (Index i = 0; i < x.rows(); ++i) norm = std::hypot(norm, std::abs(x(i, 0)));
  return norm;
}

double relative_residual(const Dense& a, const Dense& x, const Dense& b) {
  return length(combine(1, b, -1, a * x)) / length(b);
}

Dense tridiagonal(Index n, double below, double diagonal, double above) {
  return {n, n, [=](Index i, Index j) {
            return i == j ? diagonal : i == j + 1 ? below : i + 1 == j ? above : 0;
          }};
}

struct Outcome {
  std::vector<Report> reports;
  Dense x;
};

template <Scalar T = double>
Outcome iterate(const SparseMatrix<T>& a, const Dense& b, const SolverOptions& options,
                const std::optional<Dense>& guess = {}) {
  Vector<T> x = filled(a.make_x(), guess.value_or(Dense(b.rows(), b.cols())));
  std::vector<Report> reports = KrylovSolver<T>(a, options).solve(filled(a.make_y(), b), x);
  return {std::move(reports), contents(x)};
}

void on_two_ranks(const std::function<void(const Grid&)>& body) {
  on_first_ranks(2, [&](MPI_Comm comm) { body(Grid(comm, {.shape = GridShape{2, 1}})); });
}

TEST_P(LargeProperty, KrylovClaimsHoldForTheTrueResidual) {
  on_a_few_grids(2, [](Trial& trial) {
    const Index n = trial.size() + 1;
    const SolverOptions options{
        .method = trial.pick({Method::automatic, Method::cg, Method::gmres, Method::bicgstab}),
        .preconditioner =
            trial.pick({Preconditioner::none, Preconditioner::jacobi, Preconditioner::ilu}),
        .restart = trial.pick<Index>({3, 30})};
    const bool hermitian = options.method == Method::cg || trial.one_in(2);
    std::vector<Dense> samples(trial.pick<Index>({1, 1, 3, 8}), Dense(n, n));
    for (Dense& a : samples) {
      for (Index i = 0; i < n; ++i) {
        for (const Index j : {(i + 1) % n, 7 * i % n}) a(i, j) = trial.entry();
      }
      if (hermitian) a = combine(0.5, a, 0.5, op_of(Op::adjoint, a));
      a = combine(1, a, static_cast<double>(trial.between(6, 9)), Dense::identity(n, n));
    }
    const Dense b = trial.matrix(n, std::ssize(samples));
    const auto layout = trial.one_in(2) ? std::optional(Layout{2, 3}) : std::nullopt;
    MESHLA_TRACE(n, options.method, options.preconditioner, b.cols(), layout.has_value());

    trial.type().dispatch([&]<class T> {
      const auto [reports, x] = iterate(sparse_from<T>(trial.grid(), samples, layout), b, options);
      for (Index s = 0; s < b.cols(); ++s) {
        EXPECT_TRUE(reports[s].ok()) << reports[s].message;
        EXPECT_LE(reports[s].iterations, 60);
        EXPECT_EQ(std::ssize(reports[s].history), *reports[s].iterations + 1);
        EXPECT_TRUE(!hermitian || options.method != Method::automatic ||
                    reports[s].method == Method::cg);
        const double residual = relative_residual(samples[s], column_of(x, s), column_of(b, s));
        EXPECT_NEAR(residual, *reports[s].relative_residual, 8 * epsilon<T>);
        EXPECT_LE(reports[s].relative_residual, trial.type().is_single ? 1e-5 : 1e-10);
      }
    });
  });
}

TEST(Krylov, NothingToDoTakesNoIterations) {
  on_two_ranks([](const Grid& grid) {
    const Dense entries = tridiagonal(9, -1, 2, -1);
    const auto a = sparse_from<double>(grid, {entries});
    const Dense ones(9, 1, 1);
    for (const Method method : methods) {
      for (const Dense& truth : {Dense(9, 1), ones}) {
        const auto [reports, x] = iterate(a, entries * truth, {.method = method}, ones);
        EXPECT_TRUE(reports[0].ok());
        EXPECT_EQ(reports[0].iterations, 0);
        EXPECT_EQ(reports[0].relative_residual, 0);
        EXPECT_TRUE(same(x, truth));
      }
    }
  });
}

TEST(Krylov, FailuresAreNamedEarly) {
  on_two_ranks([](const Grid& grid) {
    const auto singular = sparse_from<double>(grid, {Dense::from_rows({{1, 0}, {0, 0}})});
    for (const Method method : methods) {
      const Report report =
          iterate(singular, Dense::from_rows({{1}, {-1}}), {.method = method}).reports[0];
      EXPECT_EQ(report.status, Status::breakdown) << report.message;
      EXPECT_LE(report.iterations, 4);
    }

    const auto a = sparse_from<double>(grid, {tridiagonal(200, -1, 2.01, -1)});
    const Dense b(200, 1, [](Index i, Index) { return std::sin(i * i); });
    for (const Method method : methods) {
      const Report cut = iterate(a, b, {.method = method, .max_iterations = 5}).reports[0];
      EXPECT_EQ(cut.status, Status::not_converged);
      EXPECT_EQ(cut.iterations, 5);
      // The recurrence reaches this tolerance, but no x does.
      const Report stuck = iterate(a, b, {.method = method, .tolerance = 1e-18}).reports[0];
      EXPECT_THAT(stuck.message, HasSubstr("stagnates"));
    }

    const auto second_lopsided =
        sparse_from<double>(grid, {tridiagonal(9, -1, 4, -1), tridiagonal(9, -1, 4, 1)});
    EXPECT_THAT([&] { iterate(second_lopsided, Dense(9, 2), {.method = Method::cg}); },
                fails_with(Error::Kind::input, "matrix 2 of 2 is not"));
    const auto lopsided = sparse_from<double>(grid, {tridiagonal(200, -1, 4, -0.99)});
    EXPECT_THAT([&] { iterate(lopsided, b, {.method = Method::cg}); },
                fails_with(Error::Kind::input, "symmetric"));
    EXPECT_THAT([&] { iterate(a, b.with_block(199, 0, Dense(1, 1, not_a_number)), {}); },
                fails_with(Error::Kind::input, "right-hand side"));
    EXPECT_THAT(
        [&] { iterate(sparse_from<double>(grid, {Dense(2, 2, not_a_number)}), Dense(2, 1), {}); },
        fails_with(Error::Kind::input, "matrix has an entry"));
  });
}

TEST(Krylov, ExtremeScalesAndPointSourcesConverge) {
  on_two_ranks([](const Grid& grid) {
    // Its solution falls by 170 orders of magnitude.
    const Dense entries = tridiagonal(300, -1, 4, -1);
    for (const Method method : methods) {
      for (const auto& [of_a, of_b] : {std::pair(1.0, 1.0), {1e200, 1e200}, {1e-200, 1e-290}}) {
        const Dense b = of_b * Dense::identity(300, 1);
        const auto [reports, x] =
            iterate(sparse_from<double>(grid, {of_a * entries}), b, {.method = method});
        EXPECT_TRUE(reports[0].ok()) << reports[0].message;
        EXPECT_NEAR(x(20, 0).real() / of_b * of_a / std::pow(2 - std::sqrt(3), 21), 1, 1e-6);
      }
    }
  });
}

TEST(Krylov, UnitsOfAnyScaleNeitherHideErrorsNorSpoilFactors) {
  const Grid grid(MPI_COMM_SELF);
  const Dense plain(64, 64, [](Index i, Index j) {
    return i == j ? 4.0 : std::abs(i / 8 - j / 8) + std::abs(i % 8 - j % 8) == 1 ? -1 : 0;
  });
  for (const double scale : {1e4, 1e12}) {
    const Dense d(64, 64, [&](Index i, Index j) {
      return i != j ? 0 : i < 32 ? scale : 1 / scale;
    });
    const auto a = sparse_from<double>(grid, {d * plain * d});
    for (const Dense& b : {Dense(64, 1, 1), Dense::identity(64, 1)}) {
      for (const Method method : methods) {
        const auto [reports, x] =
            iterate(a, d * b, {.method = method, .preconditioner = Preconditioner::ilu});
        EXPECT_EQ(reports[0].preconditioner_note, "");
        EXPECT_TRUE(reports[0].ok() || method != Method::cg || scale > 1e4) << reports[0].message;
        EXPECT_TRUE(!reports[0].ok() || relative_residual(plain, d * x, b) < 1e-6);
      }
    }
  }
}

TEST(Krylov, IncompleteFactorsOfATridiagonalMatrixAreExact) {
  const Grid grid(MPI_COMM_SELF);
  for (const Method method : methods) {
    const Dense a = tridiagonal(50, -1, 2, method == Method::cg ? -1 : -0.5);
    const Report report = iterate(sparse_from<double>(grid, {a}), Dense(50, 1, 1),
                                  {.method = method, .preconditioner = Preconditioner::ilu})
                              .reports[0];
    EXPECT_EQ(report.iterations, 1);
    EXPECT_TRUE(report.ok() && report.preconditioner_note.empty());
  }
}

TEST(Krylov, AZeroDiagonalGetsASimplerPreconditionerOrAShift) {
  on_two_ranks([](const Grid& grid) {
    const Dense entries = tridiagonal(10, 1, 0, 2);
    const Dense b(10, 1, 1);
    for (const Preconditioner asked : {Preconditioner::jacobi, Preconditioner::ilu}) {
      const auto [reports, x] = iterate(sparse_from<double>(grid, {entries}), b,
                                        {.method = Method::gmres, .preconditioner = asked});
      EXPECT_LE(relative_residual(entries, x, b), 1e-10);
      const bool shifted = asked == Preconditioner::ilu;
      EXPECT_EQ(reports[0].preconditioner, shifted ? asked : Preconditioner::none);
      EXPECT_THAT(reports[0].preconditioner_note,
                  HasSubstr(shifted ? "shift" : "diagonal is zero"));
      EXPECT_THAT(reports[0].fallbacks, testing::IsEmpty());
    }
  });
}

TEST(Krylov, EachSampleOfAnEnsembleHasItsOwnFate) {
  on_two_ranks([](const Grid& grid) {
    std::vector<Dense> samples;
    for (const double diagonal : {2.0, 3.0, 2.0, 50.0, 2.5})
      samples.push_back(tridiagonal(24, -1, diagonal, -1));
    samples[2](0, 0) = samples[2](23, 23) = 1;
    const Dense b(24, 5,
                  [](Index i, Index s) { return s == 1 ? 0 : 1 + 0.1 * static_cast<double>(i); });
    for (const Method method : {Method::automatic, Method::cg, Method::gmres, Method::bicgstab}) {
      const auto [reports, x] = iterate(sparse_from<double>(grid, samples), b, {.method = method});
      for (const Index s : {0, 3, 4}) {
        EXPECT_TRUE(reports[s].ok());
        EXPECT_LE(relative_residual(samples[s], column_of(x, s), column_of(b, s)), 1e-10);
      }
      EXPECT_TRUE(reports[1].ok() && reports[1].iterations == 0);
      EXPECT_TRUE(same(column_of(x, 1), Dense(24, 1)));
      EXPECT_FALSE(reports[2].ok());
      EXPECT_LT(reports[3].iterations, reports[0].iterations);
    }
  });
}

// Only a solver that takes the samples in turn can choose a method for each.
TEST(Krylov, TheSamplesOfALargeEnsembleTakeTurns) {
  on_two_ranks([](const Grid& grid) {
    constexpr Index n = 20000;
    constexpr Index samples = 3;
    const Range own = Partition::even(n, grid.size()).rows_of(grid.rank());
    std::vector<Index> starts{0};
    std::vector<Index> columns;
    std::vector<double> values;
    for (Index i = own.begin; i < own.end; ++i) {
      columns.insert(columns.end(), {(i + n - 1) % n, i, (i + 1) % n});
      values.insert(values.end(), {-1, -1, -1, 9, 19, 29, -1, -2, -1});
      starts.push_back(std::ssize(columns));
    }
    const Dense truth(n, samples, [](Index i, Index s) { return std::sin(i + s); });
    for (const std::optional<Layout>& layout : {std::optional<Layout>(), {Layout{64, 64}}}) {
      auto a =
          SparseMatrix<double>::from_rows(grid, n, {starts, columns, values}, {samples, layout});
      KrylovSolver solver(a);
      for (int round = 0; round < 2; ++round) {
        Vector<double> b = a.make_y();
        Vector<double> x = a.make_x();
        multiply(1, a, filled(a.make_x(), truth), 0, b);
        const std::vector<Report> reports = solver.solve(b, x);
        EXPECT_TRUE(near(contents(x), truth, 1e-7));
        EXPECT_EQ(reports.at(1).method, Method::bicgstab);
        EXPECT_EQ(reports.at(2).method, Method::cg);
        for (const Report& report : solver.solve(b, x)) EXPECT_EQ(report.iterations, 0);
        for (double& value : values) value *= 2;
        a.set_values(values);
      }
      EXPECT_THAT([&] { iterate(a, truth, {.method = Method::cg}); },
                  fails_with(Error::Kind::input, "sample 2 of 3: cg needs"));
    }
  });
}

TEST(Krylov, StencilsAndBlocksAreToldFromScatteredPatterns) {
  const Grid grid(MPI_COMM_SELF);
  const auto regular_share = [&](const char* source) {
    const auto a = read_sparse_matrix<double>(grid, source);
    return 100 * a.state().pattern().inner.regular_entries() / a.entries();
  };
  EXPECT_GT(regular_share("poisson3d:20"), 70);
  EXPECT_GT(regular_share("blocks4:4000"), 70);
  EXPECT_LT(regular_share("powerlaw:4000"), 10);
}

TEST(Krylov, NewValuesRenewThePreconditioner) {
  const Grid grid(MPI_COMM_SELF);
  auto a = sparse_from<double>(grid, {Dense::identity(3, 3)});
  KrylovSolver solver(a);
  a.set_values(std::vector{2.0, 4.0, 8.0});
  Vector<double> x = a.make_x();
  EXPECT_EQ(solver.solve(filled(a.make_y(), Dense(3, 1, 8)), x)[0].iterations, 1);
  EXPECT_TRUE(near(contents(x), Dense::from_rows({{4}, {2}, {1}}), 1e-14));
}

TEST(Krylov, SolverTurnsDenseWhenIterationsFail) {
  on_two_ranks([](const Grid& grid) {
    // A cyclic shift, on which no Krylov method gains anything before its last step.
    const Dense shift(80, 80, [](Index i, Index j) { return i == (j + 1) % 80 ? 1.0 : 0; });
    Matrix<double> b(grid, 80, 2);
    set_entries(b, [](Index i, Index j) { return i == j ? 1.0 : 0; });
    Solver solver(sparse_from<double>(grid, {shift}), {.preconditioner = Preconditioner::none});
    EXPECT_THAT(solver.solve(b, 0).report.message, HasSubstr("gmres would need"));
    EXPECT_THAT(solver.solve(b, 2 * 80 * 80 * 8).report.message,
                HasSubstr("a dense solve would need"));
    const auto [x, report] = solver.solve(b);
    EXPECT_EQ(report.method, Method::lu);
    EXPECT_THAT(report.fallbacks, Contains(HasSubstr("gmres: it stagnates")));
    EXPECT_TRUE(x && same(shift * read_back<double>(*x), Dense::identity(80, 2)));

    Solver iterative(read_matrix<double>(grid, "spd:80"), {.method = Method::cg});
    const Solution<double> solution = iterative.solve(b);
    EXPECT_TRUE(solution.x && backward_error<double>(read_matrix<double>(grid, "spd:80"),
                                                     *solution.x, b) < 1e-10);
  });
}

TEST_P(LargeProperty, SolverIteratesOnEachColumnOfAView) {
  on_a_few_grids(2, [](Trial& trial) {
    const Index n = trial.size() + 1;
    const Dense a = tridiagonal(n, -1, 4, -1);
    const Dense entries = trial.matrix(n + 3, 6);
    Matrix<double> whole(trial.grid(), n + 3, 6, {2, 2});
    set_entries(whole, [&](Index i, Index j) { return entries(i, j).real(); });
    const auto [x, report] =
        Solver(sparse_from<double>(trial.grid(), {a})).solve(whole.block({3, n + 3}, {1, 6}));
    ASSERT_TRUE(x.has_value()) << report.message;
    const Dense b(n, 5, [&](Index i, Index j) { return entries(i + 3, j + 1).real(); });
    EXPECT_TRUE(near(a * read_back<double>(*x), b, 1e-8));
  });
}

TEST(Krylov, AHopelessRightHandSideLeavesTheSolverAsItWas) {
  const Grid grid(MPI_COMM_SELF);
  Dense laplacian = tridiagonal(20, -1, 2, -1);
  laplacian(0, 0) = laplacian(19, 19) = 1;
  Solver solver(sparse_from<double>(grid, {laplacian}));
  Matrix<double> b(grid, 20, 1);
  fill(1, b);
  EXPECT_EQ(solver.solve(b).report.status, Status::singular);
  set_entries(b, [](Index i, Index) { return i < 10 ? 1.0 : -1.0; });
  EXPECT_EQ(solver.solve(b).report.status, Status::ok);
}

TEST(Krylov, PublicMatricesAreSolvedOrSayWhyNot) {
  MESHLA_SKIP_WITHOUT_TEST_DATA();
  on_two_ranks([](const Grid& grid) {
    const auto solve = [&](const std::string& name, const SolverOptions& options) {
      const auto a = read_sparse_matrix<double>(grid, test_data("matrices/" + name + ".mtx"));
      Vector<double> b = a.make_y();
      multiply(1, a, filled(a.make_x(), Dense(a.rows(), 1, 1)), 0, b);
      const auto [reports, x] = iterate(a, contents(b), options);
      return std::pair(reports[0], combine(1, x, -1, Dense(a.rows(), 1, 1)).largest_magnitude());
    };
    for (const char* name : {"1138_bus", "bcsstk16", "orsirr_1", "sherman5", "fs_183_1"}) {
      const auto [report, error] = solve(name, {});
      EXPECT_TRUE(report.ok()) << name << ": " << report.message;
      EXPECT_LT(error, 1e-2) << name;
    }
    const auto [stiff, error] =
        solve("bcsstk13", {.method = Method::cg, .preconditioner = Preconditioner::ilu});
    EXPECT_TRUE(stiff.ok() && error < 1e-2) << stiff.message;
    EXPECT_THAT(stiff.preconditioner_note, HasSubstr("IC(0)"));
    EXPECT_THAT(solve("jagmesh7", {.method = Method::gmres, .max_iterations = 60})
                    .first.preconditioner_note,
                HasSubstr("ILU(0)"));
  });
}

}  // namespace
}  // namespace meshla::test
