// Solves -div(k grad u) = 1 on the unit square, with u = 0 around it, for 16 random fields k at
// once, and prints the mean and the spread of u in the middle.
//
//   mpirun -np 4 random_diffusion [POINTS_PER_SIDE]
#include <array>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <meshla/meshla.hpp>
#include <numbers>
#include <numeric>
#include <random>

namespace {

using meshla::Index;
constexpr Index samples = 16;

/// log k is a sum of a few waves with random heights, the same on every rank.
class Conductivity {
 public:
  Conductivity() {
    std::mt19937 engine(1);
    std::normal_distribution<double> normal(0, 0.5);
    for (double& height : heights_) height = normal(engine);
  }

  double operator()(double x, double y, Index sample) const {
    double exponent = 0;
    for (Index wave = 1; wave <= waves; ++wave) {
      const double frequency = static_cast<double>(wave) * std::numbers::pi;
      exponent += heights_[sample * waves + wave - 1] * std::cos(frequency * x) *
                  std::cos(frequency * y) / static_cast<double>(wave);
    }
    return std::exp(exponent);
  }

 private:
  static constexpr Index waves = 4;
  std::array<double, waves * samples> heights_{};
};

/// The five-point scheme. Each rank builds its own rows, and repeated columns are summed.
meshla::SparseMatrix<double> assemble(const meshla::Grid& grid, Index side) {
  const Conductivity k;
  const double h = 1 / static_cast<double>(side + 1);
  std::vector<Index> starts{0};
  std::vector<Index> columns;
  std::vector<double> values;
  const meshla::Range own = meshla::Partition::even(side * side, grid.size()).rows_of(grid.rank());
  for (Index point = own.begin; point < own.end; ++point) {
    const Index i = point % side;
    const Index j = point / side;
    for (const auto& [di, dj] : {std::pair(-1, 0), {1, 0}, {0, -1}, {0, 1}}) {
      const double x = h * (static_cast<double>(i + 1) + di / 2.0);
      const double y = h * (static_cast<double>(j + 1) + dj / 2.0);
      const auto add = [&](Index column, double sign) {
        columns.push_back(column);
        for (Index s = 0; s < samples; ++s) values.push_back(sign * k(x, y, s) / (h * h));
      };
      add(point, 1);
      const bool inside = 0 <= i + di && i + di < side && 0 <= j + dj && j + dj < side;
      if (inside) add(point + di + dj * side, -1);
    }
    starts.push_back(std::ssize(columns));
  }
  return meshla::SparseMatrix<double>::from_rows(grid, side * side, {starts, columns, values},
                                                 {.samples = samples});
}

void solve(Index side) {
  const meshla::Grid grid(MPI_COMM_WORLD);
  const auto a = assemble(grid, side);
  meshla::Vector<double> source = a.make_y();
  source.set_own(std::vector(source.own_rows().size() * samples, 1.0));

  meshla::Vector<double> u = a.make_x();
  Index iterations = 0;
  for (const meshla::Report& report :
       meshla::KrylovSolver(a, {.tolerance = 1e-8}).solve(source, u)) {
    if (!report.ok()) throw meshla::Error(meshla::Error::Kind::numerical, report.message);
    iterations = std::max(iterations, *report.iterations);
  }

  const Index middle = side / 2 * side + side / 2;
  if (u.partition().owner(middle) != grid.rank()) return;
  const std::vector<double> own = u.own();
  const auto there = std::span(own).subspan((middle - u.own_rows().begin) * samples, samples);
  const auto [least, most] = std::minmax_element(there.begin(), there.end());
  std::cout << samples << " samples in at most " << iterations << " iterations: u in the middle is "
            << std::reduce(there.begin(), there.end()) / samples << " on average, from " << *least
            << " to " << *most << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  int provided = 0;
  int rank = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int exit_code = 1;
  try {
    const Index side = argc > 1 ? std::atoi(argv[1]) : 127;
    if (side < 1)
      throw meshla::Error(meshla::Error::Kind::input, "usage: random_diffusion [POINTS_PER_SIDE]");
    solve(side);
    exit_code = 0;
  } catch (const meshla::Error& error) {
    if (rank == 0) std::cerr << error.what() << '\n';
  }
  MPI_Finalize();
  return exit_code;
}
