#include <gmock/gmock.h>

#include "node_kernels/sunway/backend.hpp"
#include "tests/support/factor_checks.hpp"
#include "tests/support/guarded_array.hpp"

// What the conformance suite does not reach: each partition, streaming, and other schedules.
namespace meshla::sunway {
namespace {

using test::Dense;
using test::GuardedArray;
using test::Random;

/// Factors three random matrices, checks the factors and returns them.
template <Scalar T>
std::vector<Dense> factor(MeshBackend& backend, Random random, Index m, Index n, Index order) {
  Kernels<T>& kernels = backend.queue().kernels<T>();
  const auto on_mesh = [&](const Dense& a) {
    return GuardedArray<T>(backend, backend.queue(), a, 3);
  };
  const Dense a = random.matrix(m, n);
  // In the backend's own memory, since the modelled time of a put depends on its alignment.
  const Memory integers = backend.allocate((n + 1) * sizeof(Index));
  const std::span pivots(reinterpret_cast<Index*>(integers.get()), n);
  Index& breakdown = pivots.data()[n];
  breakdown = Breakdown::none;

  const auto lu = on_mesh(a);
  kernels.lu(Pivoting::partial, lu.view(), {pivots.data(), n}, {&breakdown});
  EXPECT_TRUE(is_lu_of(a, lu.read(), pivots, Pivoting::partial, random.type()));

  const Dense l = random.cholesky_factor(Uplo::lower, order);
  const auto cholesky = on_mesh(select(Mask::lower(), product_of_cholesky(Uplo::lower, l), 0));
  kernels.cholesky(Uplo::lower, cholesky.view(), {&breakdown});
  EXPECT_TRUE(near(cholesky.read(), l, random.type().tolerance(order)));
  EXPECT_EQ(breakdown, Breakdown::none);

  const auto v = on_mesh(a);
  const auto r = on_mesh(Dense(n, n));
  const auto t = on_mesh(Dense(n, n));
  kernels.qr(v.view(), r.view(), t.view());
  const Dense factor_t = t.read();
  const Dense tau(n, 1, [&](Index j, Index) { return factor_t(j, j); });
  const Dense qr = select(Mask::strictly_lower(), v.read(), v.read().with_block(0, 0, r.read()));
  EXPECT_TRUE(is_qr_of(a, qr, tau, random.type()));
  const Dense x = random.matrix(m, 1);
  const Dense reflected = v.read() * (factor_t * (op_of(Op::adjoint, v.read()) * x));
  EXPECT_TRUE(near(combine(-1, reflected, 1, x), multiply_by_q(v.read(), tau, x),
                   random.type().tolerance(m)));
  return {lu.read(), cholesky.read(), qr, factor_t};
}

TEST(MeshKernels, EveryPartitionFactorsEveryType) {
  MeshBackend backend({.workers = 1});
  for (const Partition partition : all_partitions) {
    backend.force_partition(partition);
    test::for_each_type(1, [&](Random& random) {
      for (const auto& shape : {std::pair(1, 1), {19, 19}, {2100, 21}, {150, 137}}) {
        MESHLA_TRACE(partition, shape.first, shape.second);
        random.type().dispatch(
            [&]<class T> { factor<T>(backend, random, shape.first, shape.second, shape.second); });
      }
    });
  }
}

TEST(MeshKernels, APanelThatFitsIsLoadedAndStoredOnce) {
  MeshBackend backend({.workers = 1});
  const GuardedArray<double> a(backend, backend.queue(), Random(2).matrix(3000, 50), 0);
  std::vector<Index> pivots(50);
  Index breakdown = Breakdown::none;
  backend.queue().kernels<double>().lu(Pivoting::partial, a.view(), {pivots.data(), 50},
                                       {&breakdown});
  const Usage usage = backend.mesh().take_usage();
  EXPECT_EQ(usage.launches, 1);
  EXPECT_EQ(usage.dma_bytes, (2 * 3000 + 1) * 50 * 8);
}

TEST(MeshKernels, PanelsTooLargeForTheScratchpadsAreSplitOrStreamed) {
  using T = std::complex<double>;
  MeshBackend backend({.workers = 1});
  const Random random(3, {.is_complex = true});
  for (const auto& [rows, cols] : {std::pair(70'000, 13), {920'000, 2}}) {
    ASSERT_FALSE(choose_partition({Factorization::lu, rows, cols == 2 ? 1 : cols, sizeof(T)}));
    factor<T>(backend, random, rows, cols, 0);
  }
}

TEST(MeshKernels, ResultsAndTimesDependOnNeitherWorkersNorSchedule) {
  const auto run = [](int workers, std::uint64_t shuffle) {
    MeshBackend backend({.workers = workers, .shuffle = shuffle});
    std::vector<Dense> factors = factor<double>(backend, Random(4), 330, 270, 270);
    return std::pair(std::move(factors), backend.mesh().take_usage());
  };
  const auto expected = run(1, 0);
  for (const auto& [workers, shuffle] : {std::pair(1, 7), {2, 0}, {2, 8}, {64, 0}}) {
    const auto other = run(workers, shuffle);
    EXPECT_EQ(other.second, expected.second) << workers << " workers, shuffle " << shuffle;
    for (std::size_t i = 0; i < other.first.size(); ++i)
      EXPECT_TRUE(same(other.first[i], expected.first[i]));
  }
}

}  // namespace
}  // namespace meshla::sunway
