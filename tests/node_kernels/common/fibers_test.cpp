#include "node_kernels/common/fibers.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <stdexcept>
#include <vector>

namespace meshla {
namespace {

class FibersOnWorkers : public testing::TestWithParam<int> {};

TEST_P(FibersOnWorkers, PassATokenAroundARing) {
  constexpr int count = 2000;
  Fibers fibers({.capacity = count, .workers = GetParam(), .shuffle = 7});
  for (int run = 0; run < 2; ++run) {
    std::atomic<int> token = 0;
    const auto body = [&](int i) {
      for (int lap = 0; lap < 3; ++lap) {
        fibers.block_until([&] { return token == lap * count + i; });
        fibers.yield();
        EXPECT_EQ(Fibers::current(), i);
        ++token;
        fibers.wake((i + 1) % count);
      }
    };
    fibers.run(count, body, [] {});
    EXPECT_EQ(token, 3 * count);
  }
}

TEST_P(FibersOnWorkers, ReportADeadlockOrAnExceptionAndUnwind) {
  Fibers fibers({.capacity = 64, .workers = GetParam()});
  const auto held = std::make_shared<int>();
  for (const bool throws : {false, true}) {
    const auto body = [&](int i) {
      const std::vector<std::shared_ptr<int>> holds{held};
      if (i == 40 && throws) throw std::range_error("body");
      fibers.block_until([&] { return i % 2 == 0; });
    };
    const auto run = [&] { fibers.run(64, body, [] { throw std::domain_error("deadlock"); }); };
    if (throws) {
      EXPECT_THROW(run(), std::range_error);
    } else {
      EXPECT_THROW(run(), std::domain_error);
    }
    EXPECT_EQ(held.use_count(), 1);
  }
}

INSTANTIATE_TEST_SUITE_P(Counts, FibersOnWorkers, testing::Values(1, 2, 5, 64));

}  // namespace
}  // namespace meshla
