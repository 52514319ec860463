// Public matrices from applications, through files, on the default grids and tuning.
#include <filesystem>
#include <set>

#include "meshla/meshla.hpp"
#include "tests/support/files.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

constexpr Index largest_order = 5000;

// All other matrices are solved by LU, or by QR if they are not square.
const std::set<std::string> singular{"Ragusa16", "zenios"};
const std::set<std::string> positive_definite{"1138_bus", "494_bus", "bcsstk01", "bcsstk13",
                                              "bcsstk16", "LFAT5",   "mhd1280b", "nos4"};

Method method_for(const std::string& name, Index m, Index n) {
  if (m != n) return Method::qr;
  return positive_definite.contains(name) ? Method::cholesky : Method::lu;
}

template <Scalar T>
void check_file(const Grid& grid, const std::filesystem::path& path) {
  const Matrix<T> a = read_matrix<T>(grid, path);
  Solver solver(clone(a));
  const Matrix<T> truth(grid, a.cols(), 1);
  const Matrix<T> b(grid, a.rows(), 1);
  fill(1, truth);
  multiply(1, Op::none, a, Op::none, truth, 0, b);

  const Solution<T> solution = solver.solve(b);
  const Report& report = solution.report;
  EXPECT_EQ(report.status, singular.contains(path.stem()) ? Status::singular : Status::ok)
      << report.message;
  EXPECT_EQ(report.method, method_for(path.stem(), a.rows(), a.cols()));
  if (!solution.x) return;
  EXPECT_LE(report.backward_error, 4 * epsilon<T>);

  // The residual again, by other code than the solver's.
  const double size = norm(Norm::infinity, a) * norm(Norm::max, *solution.x) + norm(Norm::max, b);
  multiply(-1, Op::none, a, Op::none, *solution.x, 1, b);
  EXPECT_LE(norm(Norm::max, b), 16 * epsilon<T> * size);
}

class Collection : public testing::TestWithParam<int> {};

TEST_P(Collection, EveryMatrixIsSolvedOrTrulySingular) {
  MESHLA_SKIP_WITHOUT_TEST_DATA();
  std::set<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(test_data("matrices"))) {
    if (entry.path().extension() == ".mtx") paths.insert(entry.path());
  }
  EXPECT_FALSE(paths.empty());

  on_first_ranks(GetParam(), [&](MPI_Comm comm) {
    for (const std::filesystem::path& path : paths) {
      SCOPED_TRACE(path.filename());
      const MatrixDescription a = describe_matrix(comm, path);
      if (std::max(a.rows, a.cols) > largest_order) continue;
      const Grid grid(comm, {.shape = GridShape::for_matrix(GetParam(), a.rows, a.cols)});
      a.is_complex ? check_file<std::complex<double>>(grid, path) : check_file<double>(grid, path);
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Ranks, Collection, testing::Values(1, 2, 3, 4, 6),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace meshla::test
