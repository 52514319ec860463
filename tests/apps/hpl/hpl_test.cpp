#include <gmock/gmock.h>

#include <cmath>

#include "node_kernels/backends.hpp"
#include "tests/apps/hpl/sample.hpp"
#include "tests/support/files.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

constexpr std::string_view residual_label = "||Ax-b||_oo/(eps*(||A||_oo*||x||_oo+||b||_oo)*N)= ";

std::vector<std::string> lines_starting(std::string_view start, const std::string& text) {
  std::istringstream lines(text);
  std::vector<std::string> found;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(start)) found.push_back(line);
  }
  return found;
}

double number_after(const std::string& label, const std::string& text) {
  return std::stod(text.substr(text.find(label) + label.size()));
}

class Hpl : public testing::Test {
 protected:
  Outcome start(std::vector<std::string> arguments, Launch launch = {}) const {
    arguments.insert(arguments.begin(), {"env", "-C", folder_.path(), HPL_PROGRAM});
    launch.environment.emplace_back("OMP_NUM_THREADS=1");
    return run_program(arguments, launch);
  }

  Outcome run(const Changes& changes, const Launch& launch = {},
              const std::vector<std::string>& arguments = {}) const {
    folder_.write("HPL.dat", sample_input(changes));
    return start(arguments, launch);
  }

  TempDir folder_;
};

void expect_refusal(const Outcome& outcome, int exit_code, const std::string& message) {
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome;
  EXPECT_THAT(lines_starting("meshla: error", outcome.err), ElementsAre(HasSubstr(message)));
  EXPECT_EQ(outcome.out, "");
}

TEST_F(Hpl, MixedPrecisionPassesTheCheckAndIsNoHplResult) {
  const Outcome outcome = run({}, {}, {"--precision", "mixed"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("NOT AN HPL RESULT"), HasSubstr("PASSED")));
  EXPECT_THAT(lines_starting("MR11C2R4", outcome.out), SizeIs(1));
  EXPECT_THAT(lines_starting("WR", outcome.out), SizeIs(0));
  EXPECT_THAT(outcome.err, Not(HasSubstr("gave up")));
}

TEST_F(Hpl, PrintsTheLayoutOfHpl) {
  const Outcome outcome = run({});
  ASSERT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_THAT(lines_starting("meshla-hpl", outcome.out), SizeIs(1));
  EXPECT_THAT(lines_starting("Lines 14 to 31", outcome.out), SizeIs(1));
  EXPECT_THAT(outcome.out, HasSubstr("\nN      :     100 \nNB     :       8 \nPMAP   : Row-major"));
  EXPECT_THAT(outcome.out, HasSubstr("is taken to be               1.110223e-16\n"));
  const std::string stamp = "... ... .. ..:..:.. [0-9]{4}\n\n";
  EXPECT_THAT(outcome.out,
              MatchesRegex(".*\n={80}\nT/V {16}N    NB     P     Q {15}Time {17}Gflops\n-{80}\n"
                           "WR11C2R4         100     8     1     1 [ 0-9]{15}\\.[0-9]{2} "
                           "{13}[0-9]\\.[0-9]{4}e[+-][0-9]{2}\n"
                           "HPL_pdgesv\\(\\) start time " +
                           stamp + "HPL_pdgesv\\(\\) end time   " + stamp +
                           "-{80}\n[^\n]{50}  [0-9]\\.[0-9]{8}e-0[0-9] \\.{6} PASSED\n={80}\n\n"
                           "Finished      1 tests with the following results:\n"
                           "              1 tests completed and passed residual checks,\n"
                           "              0 tests completed and failed residual checks,\n"
                           "              0 tests skipped because of illegal input values\\.\n"
                           "-{80}\n\nEnd of Tests\\.\n={80}\n"));
  EXPECT_THAT(outcome.err, HasSubstr("threads per rank: 1"));
}

TEST_F(Hpl, RunsEachGridOnTheFirstRanksInBothMappings) {
  for (const std::string mapping : {"0", "1"}) {
    const Outcome outcome = run({{5, "4"},
                                 {6, "0 1 64 131"},
                                 {7, "3"},
                                 {8, "1 16 500"},
                                 {9, mapping},
                                 {10, "4"},
                                 {11, "2 1 3 1"},
                                 {12, "2 2 1 1"}},
                                {.ranks = 5});
    EXPECT_EQ(outcome.exit_code, 0) << outcome;
    EXPECT_THAT(lines_starting(residual_label, outcome.out),
                AllOf(SizeIs(48), Each(EndsWith("PASSED"))));
    const auto results = lines_starting(mapping == "0" ? "WR" : "WC", outcome.out);
    ASSERT_THAT(results, SizeIs(48));
    EXPECT_THAT(results[12 + 2 * 3 + 1], HasSubstr("   64    16     1     2 "));
    EXPECT_THAT(outcome.err, HasSubstr("idle ranks: 4"));
  }
}

TEST_F(Hpl, RunsOnEachBackend) {
  for (const std::string& backend : backend_names()) {
    const Outcome outcome = run({{12, "2"}}, {.ranks = 2}, {"--backend", backend});
    if (backend == "cuda" && outcome.exit_code == 3) continue;  // No device.
    EXPECT_EQ(outcome.exit_code, 0) << outcome;
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("its " + backend + " backend"), HasSubstr("PASSED")));
    EXPECT_THAT(lines_starting("Modelled", outcome.out), SizeIs(backend == "sunway" ? 2 : 0));
  }
}

TEST_F(Hpl, CountsTheOperationsThatHplStates) {
  const Outcome outcome = run({{12, "8"}}, {}, {"--json", "--quiet", "--grid", "1x1", "--nb", "7"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_THAT(lines_starting("", outcome.out),
              ElementsAre(AllOf(StartsWith("{"), HasSubstr(R"("nb":7)"))));
  EXPECT_NEAR(
      1e9 * number_after(R"("gflops":)", outcome.out) * number_after(R"("seconds":)", outcome.out),
      2e6 / 3 + 1.5e4, 1e-3);
  EXPECT_EQ(outcome.err, "");
}

TEST_F(Hpl, AResidualAboveTheThresholdFailsAndShowsItsNorms) {
  const Outcome outcome = run({{13, "1e-9"}}, {.ranks = 2});
  EXPECT_EQ(outcome.exit_code, 1) << outcome;
  EXPECT_THAT(lines_starting(residual_label, outcome.out), ElementsAre(EndsWith("FAILED")));
  EXPECT_THAT(lines_starting("||", outcome.out), SizeIs(7));
  EXPECT_THAT(outcome.out, HasSubstr("  1 tests completed and failed"));
}

TEST_F(Hpl, AWrongFactorFailsTheCheck) {
  const auto with_fault = [&](const std::string& fault) {
    const Outcome outcome =
        run({{6, "20"}}, {.environment = {"LD_PRELOAD=" FAULTY_MESHLA, "FAULT=" + fault}});
    EXPECT_EQ(outcome.exit_code, 1) << outcome;
    return outcome.out;
  };
  EXPECT_THAT(with_fault("entry"), HasSubstr("...... FAILED"));
  EXPECT_THAT(with_fault("nan"), HasSubstr("nan ...... FAILED"));
}

TEST_F(Hpl, WithoutACheckItWritesOneHeadingAndNoVerdict) {
  const Outcome outcome = run({{3, "run.txt"}, {4, "file"}, {13, "-16.0"}, {24, "2"}, {25, "0 1"}});
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("run.txt"), HasSubstr("no result is checked")));
  const std::string results = read_file(folder_.file("run.txt"));
  EXPECT_THAT(lines_starting("T/V     ", results), SizeIs(1));
  EXPECT_THAT(lines_starting("WR", results), ElementsAre(StartsWith("WR01"), StartsWith("WR11")));
  EXPECT_THAT(results,
              AllOf(HasSubstr("  2 tests completed without checking,"), Not(HasSubstr("PASSED"))));
}

TEST_F(Hpl, DeviceSevenIsStandardError) {
  const Outcome outcome = run({{4, "7"}}, {}, {"--quiet"});
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("PASSED"));
}

TEST_F(Hpl, RefusesAGridThatNeedsMoreRanks) {
  expect_refusal(run({{10, "2"}, {11, "1 2"}, {12, "1 4"}}), 3,
                 "2x4 grid needs 8 ranks, and the job has 1");
}

TEST_F(Hpl, RefusesAnOrderBeyondMemoryBeforeAnyTestOrOutput) {
  const std::string earlier = folder_.write("HPL.out", "earlier results");
  const Outcome outcome = run({{4, "8"}, {5, "2"}, {6, "100 40000000"}, {12, "2"}}, {.ranks = 3});
  expect_refusal(outcome, 3, "N = 40000000 with NB = 8 on the 1x2 grid needs 11.37 PiB");
  EXPECT_EQ(read_file(earlier), "earlier results");
}

TEST_F(Hpl, RefusesBadInputAndOutputFiles) {
  expect_refusal(start({}), 2, "--suggest");
  expect_refusal(run({{6, "1e4"}}, {.ranks = 2}), 2, R"("HPL.dat": line 6)");
  expect_refusal(run({{3, "./HPL.dat"}, {4, "8"}}), 2, "would overwrite");
  expect_refusal(run({{3, "nowhere/HPL.out"}, {4, "8"}}), 2, "No such file");
  expect_refusal(run({{3, "/dev/full"}, {4, "8"}}), 2, "not a regular file");
}

TEST_F(Hpl, SuggestsTheLargestOrderWithinMemoryAndTime) {
  const auto suggested = [&](const std::string& time) {
    return hpl::parse_input(start({"--suggest", "--nodes", "16", "--ranks", "128", "--memory",
                                   "256G", "--gflops", "2000", "--time", time})
                                .out);
  };
  const hpl::Input full = suggested("24h");
  EXPECT_THAT(full.grids, ElementsAre(GridShape{8, 16}));
  EXPECT_EQ(full.orders[0] % full.blocks[0], 0);
  EXPECT_THAT(8 * std::pow(full.orders[0], 2) / (16 * 0x1p38),
              AllOf(testing::Gt(0.79), testing::Le(0.8)));
  EXPECT_NEAR(2.0 / 3 * std::pow(suggested("10m").orders[0], 3) / 32e12, 600, 6);
}

TEST_F(Hpl, RunsItsOwnSuggestionAndNeverOverwritesOne) {
  ASSERT_EQ(start({"--suggest", "HPL.dat", "--memory", "2M"}, {.ranks = 2}).exit_code, 0);
  EXPECT_THAT(start({}, {.ranks = 2}).out, AllOf(HasSubstr("     1     2 "), HasSubstr("PASSED")));
  expect_refusal(start({"--suggest", "HPL.dat", "--gflops", "1"}), 2, "exists already");
}

TEST_F(Hpl, RefusesBadUsage) {
  expect_refusal(start({"--suggest", "--time", "30"}), 2, "with a unit");
  expect_refusal(start({"--suggest", "--nodes", "4", "--ranks", "2"}), 2,
                 "2 ranks cannot run on 4 nodes");
  expect_refusal(start({"--nodes", "4"}), 2, "need --suggest");
  expect_refusal(start({"--frobnicate"}), 2, "meshla-hpl --help");
}

}  // namespace
}  // namespace meshla::test
