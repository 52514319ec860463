// Tests that fail on purpose, for support_test.cpp to watch.
#include <gtest/gtest.h>

#include "tests/support/mpi.hpp"

namespace meshla::test {
namespace {

TEST(Failing, OnRankTwo) { EXPECT_NE(world_rank(), 2) << "the lone failure"; }

TEST(Failing, Everywhere) { FAIL() << "the shared failure"; }

TEST(Failing, AndStrandingTheOthers) {
  ASSERT_NE(world_rank(), 1) << "the early exit";
  sleep_until_all_arrive(MPI_COMM_WORLD);
}

}  // namespace
}  // namespace meshla::test
