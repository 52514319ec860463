#include <cstdint>
#include <numeric>

#include "node_kernels/backends.hpp"
#include "node_kernels/host/host_backend.hpp"
#include "tests/node_kernels/conformance.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/late_backend.hpp"

namespace meshla::test {
namespace {

TEST_P(Conformance, DescribesItself) {
  on_each_variant([](Backend& backend) {
    EXPECT_EQ(backend.name(), GetParam());
    EXPECT_FALSE(backend.facts().empty());
    EXPECT_GT(backend.available_memory(), 0);
  });
}

TEST_P(Conformance, AllocatesAlignedMemoryOrRefuses) {
  on_each_variant([](Backend& backend) {
    for (const std::size_t bytes : {0, 1, 1000, 5 << 20}) {
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(backend.allocate(bytes).get()) % 64, 0);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(backend.allocate_staging(bytes).get()) % 64, 0);
    }
    for (const std::size_t bytes : {std::size_t{1} << 60, SIZE_MAX}) {
      EXPECT_THAT([&] { backend.allocate(bytes); }, fails_with(Error::Kind::resource));
      EXPECT_THAT([&] { backend.allocate_staging(bytes); }, fails_with(Error::Kind::resource));
    }
  });
}

TEST_P(Conformance, TransfersStridedBlocksAndLetsTheSourceBeReused) {
  on_each_variant([](Backend& backend) {
    Queue& queue = backend.queue();
    const GuardedArray<double> array(backend, queue, Dense(2, 3), 5);
    const Memory staging = backend.allocate_staging(12 * sizeof(double));
    auto* const host = reinterpret_cast<double*>(staging.get());

    std::iota(host, host + 12, 1);
    queue.upload({host, 2, 3, 4}, array.view());
    std::fill_n(host, 12, 0);
    EXPECT_TRUE(same(array.read(), Dense::from_rows({{1, 5, 9}, {2, 6, 10}})));

    queue.download(array.view(), View(host, 2, 3, 3));
    EXPECT_EQ(std::vector(host, host + 9), (std::vector<double>{1, 2, 0, 5, 6, 0, 9, 10, 0}));
  });
}

TEST_P(Conformance, QueuesWaitForEachOther) {
  on_each_variant([](Backend& backend) {
    Queue& ordinary = backend.queue();
    Queue& priority = backend.priority_queue();
    const GuardedArray<double> x(backend, ordinary, Dense(200, 200, 1), 0);
    const GuardedArray<double> y(backend, ordinary, Dense(200, 200), 0);
    for (int round = 0; round < 5; ++round) {
      priority.wait_for(ordinary);
      priority.kernels<double>().add(1, x.view(), 1, y.view(), {});
      ordinary.wait_for(priority);
      ordinary.kernels<double>().add(1, y.view(), 1, x.view(), {});
    }
    EXPECT_TRUE(same(x.read(), Dense(200, 200, 89)));  // Fibonacci's numbers.

    priority.kernels<double>().fill(2, y.view(), {});
    priority.finish();
    EXPECT_TRUE(same(y.read(), Dense(200, 200, 2)));
  });
}

TEST(Backends, UnknownNamesAreInputErrors) {
  EXPECT_THAT([] { make_backend("abacus", {}); }, fails_with(Error::Kind::input, "abacus"));
  EXPECT_THAT([] { host::make_backend({}, "MMX"); }, fails_with(Error::Kind::input, "MMX"));
}

TEST(Backends, TheHostRunsOnTheTargetThatItIsGiven) {
  for (const std::string& target : host::simd_targets()) {
    EXPECT_THAT(host::make_backend({}, target)->facts(),
                testing::Contains(testing::Pair(testing::_, target)));
  }
}

TEST(LateBackend, ExposesAMissingWaitAndAStrayAddress) {
  const std::shared_ptr<Backend> backend = make_late_backend();
  const GuardedArray<double> x(*backend, backend->queue(), Dense(1, 1, 1), 0);
  Kernels<double>& priority = backend->priority_queue().kernels<double>();
  priority.fill(2, x.view(), {});
  EXPECT_TRUE(same(x.read(), Dense(1, 1, 1)));

  double on_host = 0;
  EXPECT_THROW(priority.fill(2, {&on_host, 1, 1}, {}), std::logic_error);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(*static_cast<volatile double*>(x.view().data()) = 0, "");
}

}  // namespace
}  // namespace meshla::test
