#include <gtest/gtest.h>

#include "node_kernels/sunway/backend.hpp"
#include "node_kernels/sunway/kernels/workspace.hpp"
#include "tests/node_kernels/sparse_patterns.hpp"

// What the conformance suite does not reach: an x and a y beyond the scratchpads, other schedules,
// and the modelled rates.
namespace meshla::sunway {
namespace {

using test::OwnedPattern;
using test::Random;
using Columns = std::vector<Index>;

constexpr double bytes_per_get_cycle = 20.9;

OwnedPattern seven_points(Index side) {
  const Index n = side * side * side;
  return {"7-point", n, n, 0, [=](Index i) {
            return Columns{i - side * side, i - side, i - 1, i, i + 1, i + side, i + side * side};
          }};
}

/// Rows of up to four entries anywhere, and three that have every other column.
OwnedPattern scattered(Random& random, Index rows, Index cols) {
  return {"scattered", rows, cols, 3, [&](Index i) {
            const bool full = i % (rows / 3) == 5;
            Columns columns(full ? cols / 2 : random.between(0, 4));
            for (Index k = 0; k < std::ssize(columns); ++k) {
              columns[k] = full ? 2 * k : random.between(0, cols - 1);
            }
            return columns;
          }};
}

/// Whole numbers, whose sums are exact in any order, unless they are scaled.
Workspace<double> numbers(Random& random, Index rows, Index cols = 1, double scale = 1) {
  Workspace<double> space(rows, cols);
  for (Index j = 0; j < cols; ++j) {
    std::generate_n(space.view().column(j), rows, [&] { return scale * random.between(-3, 3); });
  }
  return space;
}

/// Of y = 2 A x - y. The probe's sums follow y.
struct Outcome {
  std::vector<double> expected;
  std::vector<double> found;
  Usage usage;
};

Outcome multiply(const MeshOptions& options, const Pattern& a, Index samples, double scale = 1) {
  Random random(1);
  const Index size = a.rows() * samples;
  const auto values = numbers(random, a.starts.back() * samples, 1, scale);
  const auto x = numbers(random, a.cols * samples);
  const auto with = numbers(random, size);
  const auto y_and_sums = numbers(random, size + samples);
  double* const y = y_and_sums.view().data();

  std::vector<double> expected(y, y + size + samples);
  for (Index i = 0; i < size; ++i) {
    const Index s = i % samples;
    double sum = 0;
    for (Index e = a.row(i / samples).begin; e < a.row(i / samples).end; ++e) {
      sum += values.view()(e * samples + s, 0) * x.view()(a.columns[e] * samples + s, 0);
    }
    expected[i] = 2 * sum - expected[i];
    expected[size + s] += with.view()(i, 0) * sum;
  }

  MeshBackend backend(options);
  const auto block = backend.queue().sparse_kernels<double>().analyse(a, samples);
  block->set_values(a, {values.view().data(), static_cast<std::size_t>(values.view().rows())});
  block->multiply(2, x.view().data(), -1, y, {with.view().data(), y + size});
  return {expected, {y, y + size + samples}, backend.mesh().take_usage()};
}

TEST(MeshSparse, MultipliesVectorsBeyondTheScratchpads) {
  Random random(2);
  // With 32 samples, x takes 15 MB and y more than one band.
  const OwnedPattern pattern = scattered(random, 26'001, 60'001);
  const Outcome outcome = multiply({.workers = 1}, pattern.view(), 32);
  EXPECT_TRUE(outcome.found == outcome.expected);
  EXPECT_EQ(outcome.usage.launches, 1);
}

TEST(MeshSparse, ResultsAndTimesDependOnNeitherWorkersNorSchedule) {
  Random random(3);
  const OwnedPattern pattern = scattered(random, 5000, 20'000);
  const Outcome expected = multiply({.workers = 1}, pattern.view(), 4, 0.1);
  for (const auto& [workers, shuffle] : {std::pair(1, 7U), {2, 0}, {64, 8}}) {
    const Outcome other =
        multiply({.workers = workers, .shuffle = shuffle}, pattern.view(), 4, 0.1);
    EXPECT_TRUE(other.found == expected.found) << workers << " workers, shuffle " << shuffle;
    EXPECT_EQ(other.usage, expected.usage) << workers << " workers, shuffle " << shuffle;
  }
}

TEST(MeshSparse, AStencilRunsNearTheModelledBandwidth) {
  const OwnedPattern pattern = seven_points(64);
  const Pattern a = pattern.view();
  const Outcome outcome = multiply({.workers = 1}, a, 1);
  EXPECT_TRUE(outcome.found == outcome.expected);
  // A value and its column, and for each row x, the probe's vector, and y both ways.
  const double bytes = 10.0 * a.entries() + 32.0 * a.rows();
  EXPECT_GT(bytes / outcome.usage.cycles, 0.85 * bytes_per_get_cycle);
}

TEST(MeshSparse, EnsembleProductsRunNearTheModelledBandwidth) {
  constexpr VectorShape shape{16'384, 8};
  constexpr Index cols = 20;
  Random random(4);
  const auto a = numbers(random, shape.size(), cols);
  const auto tall = numbers(random, shape.size());
  const auto small = numbers(random, cols * shape.samples);
  const std::vector<double> ones(shape.samples, 1);
  MeshBackend backend({.workers = 1});
  SparseKernels<double>& kernels = backend.queue().sparse_kernels<double>();
  const auto share_of_bandwidth = [&](Index vectors) {
    return 8.0 * shape.size() * vectors / backend.mesh().take_usage().cycles / bytes_per_get_cycle;
  };
  kernels.combine(shape, ones, a.view(), small.view().data(), ones, tall.view().data());
  EXPECT_GT(share_of_bandwidth(cols + 2), 0.9);
  kernels.inner_products(shape, ones, a.view(), tall.view().data(), ones, small.view().data());
  EXPECT_GT(share_of_bandwidth(cols + 1), 0.9);
}

}  // namespace
}  // namespace meshla::sunway
