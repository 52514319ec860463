// The `meshla` program as users run it: solve, info, and the frame that all commands share.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

// After a failure, mpirun would give the ranks two more seconds to end. Without mpirun too,
// Open MPI need not probe for networks.
Launch on(int ranks) {
  return {.ranks = ranks,
          .environment = {"OMPI_MCA_odls_base_sigkill_timeout=0", "OMPI_MCA_pml=ob1"}};
}

// Fails unless all of standard output is one object on one line.
json run_json(Words arguments, int exit_code, int ranks = 0) {
  arguments.emplace_back("--json");
  const Outcome outcome = run_meshla(arguments, on(ranks));
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome;
  EXPECT_EQ(std::count(outcome.out.begin(), outcome.out.end(), '\n'), 1) << outcome;
  return json::parse(outcome.out);
}

std::string error_of(const Words& arguments, int exit_code = 2, int ranks = 0) {
  const json record = run_json(arguments, exit_code, ranks);
  EXPECT_EQ(record.at("status"), "error");
  return record.at("message");
}

int count_of(std::string_view part, const std::string& text) {
  int count = 0;
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class Solve : public testing::Test {
 protected:
  // `body` is the size line and the entries, column by column.
  std::string array(std::string_view name, std::string body, std::string_view field = "real") {
    std::replace(body.begin(), body.end(), ';', '\n');
    return dir.write(name,
                     fmt::format("%%MatrixMarket matrix array {} general\n{}\n", field, body));
  }

  // The numbers of the output file, from its size line on.
  std::vector<double> written() const {
    std::istringstream lines(read_file(x));
    std::vector<double> numbers;
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      for (double number = 0; words >> number;) numbers.push_back(number);
    }
    return numbers;
  }

  static auto near(const std::vector<double>& expected, double tolerance = 1e-14) {
    return testing::Pointwise(testing::DoubleNear(tolerance), expected);
  }

  const TempDir dir;
  const std::string x = dir.file("x.mtx");
  const std::string general = array("general.mtx", "2 2;2;1;0;4");
};

TEST_F(Solve, ReportsAndWritesTheSolutionOnFourRanks) {
  const json report = run_json({"solve", "spd:90", "--nb", "8", "-o", x}, 0, 4);
  EXPECT_EQ(report.at("status"), "ok");
  EXPECT_EQ(report.at("method"), "cholesky");
  EXPECT_EQ(report.at("backend"), "host");
  EXPECT_EQ(report.at("rows"), 90);
  EXPECT_EQ(report.at("cols"), 90);
  EXPECT_EQ(report.at("rhs"), "A times a vector of ones");
  EXPECT_GT(report.at("seconds"), 0);
  EXPECT_GT(report.at("rcond"), 0.1);
  EXPECT_LE(report.at("backward_error").get<double>(), 1e-15);
  EXPECT_LE(report.at("forward_error").get<double>(), 1e-14);
  std::vector<double> expected(92, 1);
  expected.front() = 90;
  EXPECT_THAT(written(), near(expected));
}

TEST_F(Solve, PrintsTextOnceAndNothingElse) {
  const Outcome outcome = run_meshla({"solve", general, "--grid", "2x1"}, {.ranks = 2});
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_EQ(count_of("backward error", outcome.out), 1);
  EXPECT_THAT(outcome.out, AllOf(ContainsRegex("status +ok"), HasSubstr("grid 2x1"),
                                 HasSubstr("A times a vector of ones")));
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(run_meshla({"solve", general, "--verbose"}).err, HasSubstr("factoring 2 x 2 by lu"));
}

TEST_F(Solve, HeedsMethodPrecisionAndPivoting) {
  const json single =
      run_json({"solve", "random:60", "--method", "qr", "--precision", "single"}, 0);
  EXPECT_EQ(single.at("method"), "qr");
  EXPECT_GT(single.at("forward_error"), 1e-9);
  EXPECT_LT(single.at("forward_error"), 1e-3);

  const std::string swap = array("swap.mtx", "2 2;0;1;1;0");
  EXPECT_EQ(run_json({"solve", swap, "--method", "lu", "--pivot", "none"}, 1).at("status"),
            "breakdown");
  EXPECT_EQ(run_json({"solve", swap, "--method", "cholesky"}, 1).at("status"),
            "not_positive_definite");
  EXPECT_THAT(error_of({"solve", general, "--method", "cholesky"}),
              AllOf(HasSubstr(general), HasSubstr("Hermitian")));
}

TEST_F(Solve, LeastSquaresAndMinimumNorm) {
  const json tall = run_json(
      {"solve", array("tall.mtx", "2 1;1;1"), "--rhs", array("b.mtx", "2 1;1;3"), "-o", x}, 0, 3);
  EXPECT_THAT(written(), near({1, 1, 2}));
  EXPECT_NEAR(tall.at("residual_norm"), std::sqrt(2), 1e-14);
  EXPECT_FALSE(tall.contains("forward_error"));

  const json wide = run_json({"solve", array("wide.mtx", "1 2;3;4"), "-o", x}, 0, 3);
  EXPECT_THAT(written(), near({2, 1, 0.84, 1.12}));
  EXPECT_FALSE(wide.contains("forward_error"));
}

TEST_F(Solve, RealMatrixWithComplexRightHandSides) {
  run_json({"solve", general, "--rhs", array("b.mtx", "2 2;2 4;5 2;0 0;0 8", "complex"), "-o", x},
           0);
  EXPECT_THAT(written(), near({2, 2, 1, 2, 1, 0, 0, 0, 0, 2}));
}

TEST_F(Solve, EmptyMatrix) {
  EXPECT_EQ(run_json({"solve", array("empty.mtx", "0 0"), "-o", x}, 0, 4).at("status"), "ok");
  EXPECT_THAT(written(), near({0, 1}));
}

TEST_F(Solve, NumericalFailureLeavesTheOutputFileAlone) {
  dir.write("x.mtx", "earlier");
  const json report = run_json({"solve", array("twins.mtx", "3 2;1;2;3;1;2;3"), "-o", x}, 1, 2);
  EXPECT_EQ(report.at("status"), "rank_deficient");
  EXPECT_THAT(report.at("message").get<std::string>(), HasSubstr("dependent"));
  EXPECT_TRUE(report.at("backward_error").is_null());

  const Outcome text = run_meshla({"solve", array("zero.mtx", "1 1;0"), "-o", x});
  EXPECT_EQ(text.exit_code, 1);
  EXPECT_THAT(text.out, ContainsRegex("status +singular"));
  EXPECT_THAT(text.err, HasSubstr("column 1"));
  EXPECT_EQ(read_file(x), "earlier");
}

TEST_F(Solve, BadFilesGetOneMessageBeforeAnyEntryIsRead) {
  const std::string bad = array("bad.mtx", "2 1;1;1,5");
  const std::string nowhere = dir.file("no/x.mtx");
  for (const Words& arguments : {Words{"solve", nowhere}, Words{"solve", bad, "-o", nowhere}}) {
    const Outcome outcome = run_meshla(arguments, on(4));
    EXPECT_EQ(outcome.exit_code, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_EQ(count_of("meshla: error", outcome.err), 1) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(nowhere));
  }
  EXPECT_THAT(error_of({"solve", bad, "--rhs", array("b.mtx", "3 1;1;2;3")}),
              AllOf(HasSubstr("3 x 1"), HasSubstr("2 x 1")));
  EXPECT_THAT(error_of({"solve", bad}, 2, 2), AllOf(ContainsRegex("bad.mtx.*4"), HasSubstr("1,5")));
}

TEST_F(Solve, RefusesAProblemLargerThanMemory) {
  EXPECT_THAT(error_of({"solve", "random:3000000"}, 3, 2),
              ContainsRegex("3000000 x 3000000.*bytes.*bytes"));
  const std::string vast = dir.write("vast.mtx",
                                     "%%MatrixMarket matrix coordinate real general\n"
                                     "1000000000000 1000000000000 3\n1 1 1\n2 2 1\n3 3 1\n");
  EXPECT_THAT(error_of({"solve", vast}, 3), HasSubstr("vast.mtx"));
}

TEST_F(Solve, FileNamesStayText) {
  const std::string odd = array("{}%s\"\x1b[2J\n\xff\xc3\xa9.mtx", "1 1;2");
  EXPECT_THAT(run_json({"solve", odd}, 0).at("matrix").get<std::string>(),
              HasSubstr("\"\x1b[2J\n"));
  const Outcome text = run_meshla({"solve", odd, "--verbose"});
  EXPECT_THAT(text.out, HasSubstr("{}%s\"\\x1b[2J\\x0a\\xff\xc3\xa9.mtx"));
  EXPECT_THAT(text.err + run_meshla({"solve", odd + ".mtx"}).err, Not(HasSubstr("\x1b[2J")));
}

class SparseSolve : public Solve {
 protected:
  // [d -1 0; -1 d -1; 0 -1 d], or with 1 in the corners, which for d = 2 is singular.
  std::string chain(int d, bool singular = false) {
    return dir.write(fmt::format("chain{}.mtx", d),
                     fmt::format("%%MatrixMarket matrix coordinate real symmetric\n"
                                 "3 3 5\n1 1 {0}\n2 1 -1\n2 2 {1}\n3 2 -1\n3 3 {0}\n",
                                 singular ? 1 : d, d));
  }

  static std::vector<json> run_ensemble(Words arguments, int exit_code, int ranks = 0) {
    arguments.insert(arguments.begin(), {"solve", "--json", "--ensemble"});
    const Outcome outcome = run_meshla(arguments, on(ranks));
    EXPECT_EQ(outcome.exit_code, exit_code) << outcome;
    std::vector<json> records;
    std::istringstream lines(outcome.out);
    for (std::string line; std::getline(lines, line);) records.push_back(json::parse(line));
    return records;
  }

  const std::string history = dir.file("history.csv");
};

TEST_F(SparseSolve, IteratesOnAMatrixTooLargeToBeDense) {
  const json report = run_json({"solve", "poisson3d:48", "--history", history}, 0, 2);
  EXPECT_EQ(report.at("method"), "cg");
  EXPECT_EQ(report.at("grid"), "2x1");
  EXPECT_LE(report.at("relative_residual").get<double>(), 1e-10);
  EXPECT_LE(report.at("forward_error").get<double>(), 1e-7);
  EXPECT_FALSE(report.contains("rcond"));
  EXPECT_THAT(read_file(history), testing::StartsWith("iteration,relative_residual\n0,1\n1,"));
  EXPECT_EQ(count_of("\n", read_file(history)), report.at("iterations").get<int>() + 2);
}

TEST_F(SparseSolve, HeedsItsFlagsOnATwoByTwoGrid) {
  const json report = run_json({"solve", "poisson3d:8", "--method", "gmres", "--restart", "5",
                                "--tol", "1e-4", "--preconditioner", "none", "--grid", "2x2"},
                               0, 4);
  EXPECT_EQ(report.at("method"), "gmres");
  EXPECT_EQ(report.at("preconditioner"), "none");
  EXPECT_THAT(report.at("relative_residual").get<double>(),
              AllOf(testing::Gt(1e-6), testing::Le(1e-4)));
}

TEST_F(SparseSolve, AFailureLeavesItsHistoryAndNoSolution) {
  const Outcome outcome = run_meshla({"solve", "poisson3d:8", "--method", "bicgstab",
                                      "--max-iterations", "2", "--history", history, "-o", x});
  EXPECT_EQ(outcome.exit_code, 1);
  EXPECT_THAT(outcome.out,
              AllOf(ContainsRegex("status +not_converged"), ContainsRegex("iterations +2")));
  EXPECT_EQ(count_of("\n", read_file(history)), 4);
  EXPECT_FALSE(std::filesystem::exists(x));
}

TEST_F(SparseSolve, MistakesComeBeforeAnyEntryIsRead) {
  const std::string bad = array("bad.mtx", "2 2;1;1,5;1;1");
  EXPECT_THAT(error_of({"solve", bad, "--history", dir.file("no/h.csv")}), HasSubstr("no/h.csv"));
  EXPECT_THAT(error_of({"solve", bad, "--history", x, "-o", x}), HasSubstr("same file"));
  EXPECT_THAT(error_of({"solve", bad, "--tol", "1e-8x"}), HasSubstr("--tol"));
  EXPECT_THAT(error_of({"solve", bad, bad}), HasSubstr("--ensemble"));
  EXPECT_THAT(error_of({"solve", "--ensemble", bad, chain(3)}), HasSubstr("3 x 3"));
  EXPECT_THAT(error_of({"solve", "--ensemble", bad, bad, bad, "--rhs", bad}),
              HasSubstr("2 columns"));
}

TEST_F(SparseSolve, AnEnsembleHasAnyNumberOfSamples) {
  constexpr int samples = 35;
  Words arguments;
  std::string b = fmt::format("3 {}", samples);
  std::vector<double> expected{3, samples};
  for (int k = 1; k <= samples; ++k) {
    arguments.push_back(chain(k + 2));
    b += fmt::format(";{0};{1};{0}", k * (k + 1), k * k);
    expected.insert(expected.end(), 3, k);
  }
  arguments.insert(arguments.end(), {"--rhs", array("b.mtx", b), "-o", x});
  const std::vector<json> records = run_ensemble(arguments, 0, 2);
  ASSERT_EQ(records.size(), samples);
  EXPECT_EQ(records.back().at("sample"), samples);
  EXPECT_EQ(records.back().at("matrix"), arguments[samples - 1]);
  EXPECT_THAT(written(), near(expected, 1e-8));

  Words odd_last_batch(32, chain(3));
  odd_last_batch.insert(odd_last_batch.begin(), {"solve", "--ensemble"});
  odd_last_batch.emplace_back("spd:3");
  EXPECT_THAT(error_of(odd_last_batch), HasSubstr("must share a pattern"));
}

TEST_F(SparseSolve, AFailedSampleWithholdsTheSolutionsUnlessAsked) {
  Words arguments{chain(3), chain(2, true), "--rhs", array("b.mtx", "3 1;2;1;2"), "-o",
                  x,        "--history",    history};
  const std::vector<json> records = run_ensemble(arguments, 1);
  EXPECT_EQ(records.at(0).at("status"), "ok");
  EXPECT_NE(records.at(1).at("status"), "ok");
  EXPECT_FALSE(std::filesystem::exists(x));
  EXPECT_THAT(read_file(history),
              AllOf(testing::StartsWith("sample,iter"), HasSubstr("\n2,0,1\n")));

  arguments.insert(arguments.begin(), {"solve", "--ensemble", "--keep-partial"});
  const Outcome partial = run_meshla(arguments);
  EXPECT_EQ(partial.exit_code, 1);
  EXPECT_THAT(partial.out, HasSubstr("1 of 2 samples failed"));
  EXPECT_THAT(partial.err, HasSubstr("chain2.mtx"));
  EXPECT_THAT(written(), near({3, 2, 1, 1, 1}, 1e-8));
  EXPECT_THAT(read_file(x), testing::EndsWith("nan\nnan\nnan\n"));
}

TEST(Usage, MistakesNameTheirCause) {
  EXPECT_THAT(error_of({"sovle"}), AllOf(HasSubstr("'sovle'"), HasSubstr("solve")));
  EXPECT_THAT(error_of({"solve"}, 2, 3), HasSubstr("A is required"));
  EXPECT_THAT(error_of({"solve", "spd:4", "--frobnicate"}), HasSubstr("--frobnicate"));
  EXPECT_THAT(error_of({"solve", "spd:4", "--method", "svd"}), HasSubstr("auto, lu, cholesky, qr"));
  EXPECT_THAT(error_of({"solve", "spd:4", "--nb", "0"}), HasSubstr("--nb"));
  EXPECT_THAT(error_of({"solve", "spd:4", "--grid", "4"}), HasSubstr("PxQ"));
  EXPECT_THAT(error_of({"solve", "spd:4", "--grid", "2x2"}, 3), HasSubstr("ranks"));
  EXPECT_THAT(error_of({"solve", "spd:4", "--backend", "abacus"}), HasSubstr("abacus"));
}

TEST(Usage, HelpComesFromOneRank) {
  const Outcome outcome = run_meshla({"solve", "--help"}, {.ranks = 2});
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(count_of("--precision", outcome.out), 1) << outcome;
}

TEST(Usage, ResultsThatCannotBeWrittenAreAFailure) {
  EXPECT_EQ(run_program({"sh", "-c", "\"$0\" info > /dev/full", meshla_program()}).exit_code, 3);
}

TEST(Info, DescribesEachRank) {
  const json info = run_json({"info", "--grid", "3x1", "--threads", "1"}, 0, 3);
  EXPECT_EQ(info.at("ranks"), 3);
  EXPECT_EQ(info.at("grid"), "3x1");
  EXPECT_EQ(info.at("backends").at(0), "host");
  EXPECT_NE(info.at("simd"), "");
  const json& last = info.at("binding").at(2);
  EXPECT_EQ(last.at("row"), 2);
  EXPECT_EQ(last.at("threads"), 1);
  EXPECT_THAT(last.at("cpus").get<std::string>(), testing::MatchesRegex("[0-9][-,0-9]*"));
}

// What a terminal shows when `sh` runs the line, with $PROBE, $MPIRUN and $LOG set.
std::string on_terminal(const std::string& line, const std::string& log) {
  const Outcome outcome = run_program(
      {"script", "--quiet", "--return", "--command", line, "/dev/null"},
      {.environment = {"SHELL=/bin/sh", "TERM=xterm", std::string("PROBE=") + PROGRESS_PROBE,
                       std::string("MPIRUN=") + MESHLA_MPIRUN, "LOG=" + log}});
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  return outcome.out;
}

TEST(Progress, ShowsOnATerminalAndNeverInALog) {
  const TempDir dir;
  const std::string log = dir.file("log");
  for (const std::string probe : {R"("$PROBE")", R"("$MPIRUN" -n 1 "$PROBE")"}) {
    SCOPED_TRACE(probe);
    const std::string shown = on_terminal(probe + R"( > "$LOG")", log);
    EXPECT_THAT(shown, AllOf(HasSubstr("long task: 50%"), testing::EndsWith("\r\x1b[K"),
                             Not(HasSubstr("short task"))));
    EXPECT_EQ(read_file(log), "");
    for (const std::string redirection : {R"( 2> "$LOG")", R"( 2>&1 | cat > "$LOG")"}) {
      EXPECT_EQ(on_terminal(probe + redirection, log), "");
      EXPECT_EQ(read_file(log), "");
    }
  }
}

TEST_F(Solve, MixedPrecisionSaysWhetherItServed) {
  const json served = run_json({"solve", "random:300", "--precision", "mixed"}, 0);
  EXPECT_EQ(served.at("mixed_precision"), true);
  EXPECT_LT(served.at("forward_error"), 1e-11);
  const json refused =
      run_json({"solve", array("a.mtx", "2 2;1;2;2;4"), "--precision", "mixed"}, 1);
  EXPECT_EQ(refused.at("mixed_precision"), false);
  EXPECT_EQ(refused.at("status"), "singular");
}

TEST_F(Solve, TracesAndCountsTheWorkOfEachRank) {
  const std::string trace = dir.file("trace.json");
  const Outcome outcome = run_meshla({"solve", "random:600", "--trace", trace, "--verbose"}, on(2));
  EXPECT_THAT(outcome.err, ContainsRegex("rank 1 sent [1-9][0-9]{5,6} bytes in [1-9]"));
  std::set<std::string> seen;
  for (const json& event : json::parse(read_file(trace))["traceEvents"].get<std::vector<json>>()) {
    if (event.at("tid") == 1 && event.at("ph") == "X") seen.insert(event.at("name"));
  }
  EXPECT_THAT(seen,
              testing::ElementsAre("broadcast", "look-ahead", "panel", "swap", "update", "wait"));
}

TEST_F(Solve, TransposingKeepsTheSinglePrecisionOfAFile) {
  const std::string a = dir.file("a.npy");
  const json made = run_json({"transpose", "random:5x3", "--precision", "single", "-o", a}, 0);
  EXPECT_EQ(run_json({"transpose", a, "-o", dir.file("b.npy")}, 0).at("type"), made.at("type"));
}

TEST_F(Solve, TheEnsembleExampleRuns) {
  // With k = 1, u is 0.0737 in the middle.
  const Outcome outcome = run_program({EXAMPLE_RANDOM_DIFFUSION, "31"}, on(2));
  EXPECT_THAT(outcome.out, ContainsRegex("16 samples .* is 0\\.07[0-9]* on average")) << outcome;
}

TEST_F(Solve, TheExampleRuns) {
  const Outcome outcome =
      run_program({EXAMPLE_SOLVE_SYSTEM, general, array("b.mtx", "2 1;2;9"), x}, {.ranks = 2});
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_THAT(written(), near({2, 1, 1, 2}));
}

using Transpose = Solve;

TEST_F(Transpose, WritesTheTransposeOrTheAdjoint) {
  const std::string a = array("a.mtx", "2 3;1 2;3 4;5 6;7 8;9 10;11 12", "complex");
  EXPECT_EQ(run_json({"transpose", a, "-o", x}, 0, 3).at("rows"), 3);
  EXPECT_THAT(written(), testing::ElementsAre(3, 2, 1, 2, 5, 6, 9, 10, 3, 4, 7, 8, 11, 12));
  EXPECT_EQ(run_meshla({"transpose", x, "-o", x, "--conjugate"}).exit_code, 0);
  EXPECT_THAT(written(), testing::ElementsAre(2, 3, 1, -2, 3, -4, 5, -6, 7, -8, 9, -10, 11, -12));
  EXPECT_THAT(error_of({"transpose", a}), HasSubstr("--output"));
}

}  // namespace
}  // namespace meshla::test
