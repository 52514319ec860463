#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>

#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

Outcome run_failing(const std::string& filter) {
  return run_program({FAILING_RANKS, "--gtest_filter=" + filter},
                     {.ranks = 3, .environment = {"MESHLA_TEST_PATIENCE=2"}});
}

TEST(MpiMain, ReportsAFailureOnAnyRankOnce) {
  const Outcome outcome = run_failing("*OnRankTwo:*Everywhere");
  EXPECT_NE(outcome.exit_code, 0);
  EXPECT_THAT(outcome.out, ContainsRegex("On rank 2:.*the lone failure.*the shared failure"));
  EXPECT_THAT(outcome.out, Not(ContainsRegex("the shared failure.*the shared failure")));
  EXPECT_THAT(outcome.out, HasSubstr("2 FAILED TESTS"));
}

TEST(MpiMain, EndsTheJobWhenAFailureStrandsTheOthers) {
  const Outcome outcome = run_failing("*Stranding*");
  EXPECT_NE(outcome.exit_code, 0);
  EXPECT_THAT(outcome.err, HasSubstr("the early exit"));
}

TEST(RunProgram, KeepsTheStreamsApartAndGivesTheExitCode) {
  const Outcome outcome = run_program({"sh", "-c", "echo $WORD; echo trouble >&2; exit 3"},
                                      {.environment = {"WORD=a b"}});
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_EQ(outcome.out, "a b\n");
  EXPECT_EQ(outcome.err, "trouble\n");
}

TEST(RunProgram, FailsTheTestAtTheTimeout) {
  EXPECT_NONFATAL_FAILURE(run_program({"sleep", "600"}, {.timeout_seconds = 1}), "ran out of time");
}

}  // namespace
}  // namespace meshla::test
