#include <gmock/gmock.h>

#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

TEST(WithoutAGpu, TheHostRunsAndCudaExitsWithTheCause) {
  const Launch hidden{.ranks = 2, .environment = {"CUDA_VISIBLE_DEVICES=-1"}};
  const Outcome host = run_meshla({"solve", "random:20"}, hidden);
  EXPECT_EQ(host.exit_code, 0) << host;

  const Outcome cuda = run_meshla({"solve", "random:20", "--backend", "cuda"}, hidden);
  EXPECT_EQ(cuda.exit_code, 3) << cuda;
  EXPECT_THAT(cuda.err, testing::ContainsRegex("no CUDA|without CUDA|CUDA cannot be loaded"));
}

}  // namespace
}  // namespace meshla::test
