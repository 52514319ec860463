#include "apps/bench/peer_search.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace meshla::bench {
namespace {

// Two made-up libraries on 4 ranks. The second is fastest, on 2x2, and the block size that suits
// it grows with the matrix. At n = 8192 the grid 1x4, a close second until then, overtakes.
class PeerSearchTest : public testing::Test {
 protected:
  PeerSearch::Settings survey(Index n, std::vector<Index> blocks = {}) {
    const auto measure = [&](const Problem& problem, PeerSetting& setting) {
      const double misfit = std::abs(std::log2(setting.block / (problem.n / 32.0)));
      double slowdown = setting.shape.rows == 4 ? 2 : 1;
      if (setting.shape.rows == 1) slowdown = problem.n == 8192 ? 0.9 : 1.1;
      if (setting.library == libraries_.data()) slowdown *= 1.5;
      setting.score.seconds = slowdown * (1 + misfit / 10);
    };
    return PeerSearch(libraries_, 4, std::move(blocks), measure).survey({.m = n, .n = n});
  }

  std::vector<reference::Library> libraries_{2};
};

TEST_F(PeerSearchTest, TriesEverythingOnASmallProblem) {
  const auto settings = survey(1024);
  ASSERT_EQ(settings.size(), 2 * 3 * 7);
  EXPECT_EQ(settings.front().library, &libraries_[1]);
  EXPECT_EQ(settings.front().shape, (GridShape{2, 2}));
  EXPECT_EQ(settings.front().block, 32);
}

TEST_F(PeerSearchTest, FindsWithAFewLargeRunsWhatAFullSearchFinds) {
  const auto all = survey(8192, {32, 48, 64, 96, 128, 192, 256});
  const auto few = survey(8192);
  ASSERT_EQ(all.size(), 2 * 3 * 7);
  EXPECT_LE(few.size(), 5);
  EXPECT_EQ(few.front().library, all.front().library);
  EXPECT_EQ(few.front().shape, (GridShape{1, 4}));
  EXPECT_EQ(few.front().block, 256);
  EXPECT_EQ(few.front().score.seconds, all.front().score.seconds);
}

}  // namespace
}  // namespace meshla::bench
