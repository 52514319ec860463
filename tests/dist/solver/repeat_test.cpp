// The same input, grid and thread count give the same bits, whenever the messages arrive.
#include <chrono>
#include <thread>

#include "meshla/meshla.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

using Work = std::function<std::vector<double>(const Grid&)>;

/// Does the work twice. First one rank and then another falls behind at each step of a
/// factorization, which changes for how long the others' messages stay pending.
void expect_repeats(GridShape shape, int threads, const Work& work) {
  const int ranks = shape.rows * shape.cols;
  on_first_ranks(ranks, [&](MPI_Comm comm) {
    const auto with_straggler = [&](int straggler) {
      GridOptions options{.shape = shape, .threads = threads, .tuning = load_tuning("host")};
      options.tuning->shared_panel_bytes = 1;
      options.progress = [&](std::string_view /*task*/, double /*fraction*/) {
        if (world_rank() == straggler) std::this_thread::sleep_for(std::chrono::milliseconds(4));
      };
      return work(Grid(comm, options));
    };
    EXPECT_TRUE(with_straggler(0) == with_straggler(ranks - 1))
        << shape.rows << 'x' << shape.cols << " with " << threads << " threads";
  });
}

Work solving(const char* source, const SolverOptions& options) {
  return [=](const Grid& grid) {
    Solver<double> solver = is_iterative(options.method)
                                ? Solver(read_sparse_matrix<double>(grid, source), options)
                                : Solver(read_matrix<double>(grid, source), options);
    const Matrix<double> b(grid, solver.rows(), 1);
    fill_random(b);
    const Solution<double> solved = solver.solve(b);
    EXPECT_TRUE(solved.report.ok()) << solved.report.message;
    return solved.x ? gather(*solved.x) : std::vector<double>();
  };
}

TEST(Repeat, SolvesGiveTheSameBits) {
  for (const Work& work : {solving("random:250", {.method = Method::lu}),
                           solving("spd:250", {.method = Method::cholesky}),
                           solving("random:1500x100", {.method = Method::qr}),
                           solving("random:250", {.mixed_precision = true}),
                           solving("poisson3d:32", {.method = Method::cg}),
                           solving("stencil27:16", {.method = Method::gmres}),
                           solving("powerlaw:20000", {.method = Method::bicgstab})}) {
    expect_repeats({1, 1}, 2, work);
    expect_repeats({2, 3}, 1, work);
  }
  expect_repeats({1, 2}, 2, solving("random:300", {}));
}

// Its updates are long enough to be cut into chunks, of which the last can be narrow.
TEST(Repeat, ChunkedUpdatesGiveTheSameBits) {
  expect_repeats({1, 2}, 1, [](const Grid& grid) {
    const Matrix<double> a = read_matrix<double>(grid, "random:2000x976", {48, 48});
    return factor_qr(a);
  });
}

}  // namespace
}  // namespace meshla::test
