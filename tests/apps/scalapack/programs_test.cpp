// Whole programs on the drop-in: ScaLAPACK's own testers under the preload, and the examples.
#include <gmock/gmock.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const std::filesystem::path testers = MESHLA_SCALAPACK_TESTERS;

struct Counted {
  Outcome outcome;
  nlohmann::json calls;
};

/// Runs a program in `folder`.
Counted run_counted(const TempDir& folder, const std::string& program,
                    std::vector<std::string> environment = {}, int ranks = 4) {
  std::vector<std::string> command{"env", "-C", folder.path(), "OPENBLAS_NUM_THREADS=1",
                                   "MESHLA_STATS=calls.json"};
  command.insert(command.end(), environment.begin(), environment.end());
  command.push_back(program);
  const Outcome outcome = run_program(command, {.ranks = ranks, .timeout_seconds = 240});
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  return {outcome, nlohmann::json::parse(read_file(folder.file("calls.json")), nullptr, false)};
}

struct Tester {
  std::string program;
  std::string input;
  /// What it reports without the drop-in.
  int stock_count;
  std::vector<std::string> routines;
  /// An input of ours: large, and with the triangle that the stock one leaves out.
  std::string larger_input;
  int larger_count;
};

// Each input starts with two lines of titles and two about the output.
const std::string preamble = "'meshla'\n'larger cases'\n'unused.out'\n6\n";
const std::string grids = "2\n2 1\n2 4\n";
const std::vector<Tester> lapack_testers{
    {"lu",
     "LU.dat",
     240,
     {"getrf", "getrs"},
     "1\n301\n301\n1\n32\n1\n5\n1\n3\n" + grids + "1.0\nF\n",
     2},
    {"llt",
     "LLT.dat",
     432,
     {"potrf", "potrs"},
     "'L'\n2\n13 301\n1\n32\n1\n5\n1\n3\n" + grids + "3.0\nF\n",
     4},
    {"qr",
     "QR.dat",
     352,
     {"geqrf"},
     "1\n'QR'\n2\n340 300\n300 330\n1\n32\n20\n" + grids + "5.0\n",
     4},
    {"ls", "LS.dat", 1152, {"gels"}, "2\n320 60\n60 310\n1\n16\n1\n3\n1\n2\n1\n2\n2\n4.0\n", 24},
    {"inv",
     "INV.dat",
     320,
     {"getri", "potri", "trtri"},
     "5\n'GEN' 'UTR' 'LTR' 'UPD' 'LPD'\n1\n300\n1\n32\n1\n2\n2\n1.0\n",
     5}};

struct Setting {
  std::string name;
  char type;
  std::string backend;
  bool keep_distributed;
};

class Testers : public testing::TestWithParam<Setting> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(testers / "xdlu"))
      GTEST_SKIP() << "scalapack-mpi-test is not installed";
  }

  Counted run_preloaded(const std::filesystem::path& program) const {
    const Setting& setting = GetParam();
    folder_.write("tuning.toml", fmt::format("[{}]\nkeep_distributed = {}\n", setting.backend,
                                             setting.keep_distributed));
    return run_counted(folder_, program,
                       {"LD_PRELOAD=" MESHLA_DROP_IN, "MESHLA_CONFIG=tuning.toml",
                        "MESHLA_BACKEND=" + setting.backend});
  }

  void expect_passes(const Tester& tester, const std::string& input, int count) const {
    SCOPED_TRACE(tester.program);
    folder_.write(tester.input, input);
    const Counted run =
        run_preloaded(testers / fmt::format("x{}{}", GetParam().type, tester.program));
    EXPECT_THAT(run.outcome.out,
                ContainsRegex(fmt::format(" {} tests completed and passed", count)));
    EXPECT_THAT(run.outcome.out, ContainsRegex(" 0 tests completed and failed"));
    for (const std::string& routine : tester.routines) {
      EXPECT_TRUE(run.calls.contains(fmt::format("p{}{}", GetParam().type, routine))) << routine;
    }
    for (const auto& counts : run.calls) EXPECT_EQ(counts.at("forwarded"), 0) << run.calls;
  }

  TempDir folder_;
};

TEST_P(Testers, PassOnStockInputsWithStockCounts) {
  for (const Tester& tester : lapack_testers) {
    std::string input = read_file(testers / tester.input);
    // With refinement on, the stock Cholesky tester now and then hangs by itself, in p?porfs.
    if (tester.program == "llt") input[input.rfind("\nT") + 1] = 'F';
    expect_passes(tester, input, tester.stock_count);
  }
}

TEST_P(Testers, PassOnLargerInputs) {
  for (const Tester& tester : lapack_testers) {
    expect_passes(tester, preamble + tester.larger_input, tester.larger_count);
  }
}

TEST_P(Testers, PassThePblasTesterWithItsErrorExits) {
  const char type = GetParam().type;
  const std::string input = fmt::format("P{:c}BLAS3TST.dat", std::toupper(type));
  folder_.write(input, read_file(testers / "PBLAS" / input));
  const Counted run = run_preloaded(testers / "PBLAS" / fmt::format("{}pb3tst", type));
  EXPECT_THAT(run.outcome.out, Not(HasSubstr("ERROR")));
  EXPECT_THAT(run.outcome.out, HasSubstr("Error-exit tests completed"));
  for (const char* routine : {"gemm", "syrk", "trsm"}) {
    const std::string name = fmt::format("p{}{}", type, routine);
    std::string capitals = name;
    for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
    EXPECT_THAT(run.outcome.out, ContainsRegex(capitals + " +16 +16 +0 +0"));
    EXPECT_EQ(run.calls.at(name).at("native"), 16);
  }
}

INSTANTIATE_TEST_SUITE_P(DropIn, Testers,
                         testing::Values(Setting{"Float", 's', "host", false},
                                         Setting{"Double", 'd', "host", false},
                                         Setting{"ComplexFloat", 'c', "host", false},
                                         Setting{"ComplexDouble", 'z', "host", false},
                                         Setting{"FloatDistributed", 's', "host", true},
                                         Setting{"DoubleDistributed", 'd', "host", true},
                                         Setting{"ComplexFloatDistributed", 'c', "host", true},
                                         Setting{"ComplexDoubleDistributed", 'z', "host", true},
                                         Setting{"Sunway", 'd', "sunway", false}),
                         [](const auto& setting) { return setting.param.name; });

// The comparisons would also hold if every call were forwarded.
void expect_every_routine_served(const Counted& run) {
  EXPECT_EQ(run.calls.size(), 4 * 19 + 4);
  for (const auto& counts : run.calls) {
    EXPECT_GE(counts.at("native").get<int>(), 2 * counts.at("forwarded").get<int>()) << run.calls;
  }
}

TEST(DropIn, MatchesScalapackCallByCall) {
  expect_every_routine_served(run_counted(TempDir(), DROP_IN_CALLS));
}

// Six ranks give grids whose sides are coprime, and the tuning keeps small problems on all of them.
TEST(DropIn, MatchesScalapackCallByCallWhenDistributed) {
  const TempDir folder;
  folder.write("tuning.toml", "[host]\nkeep_distributed = true\n");
  expect_every_routine_served(run_counted(
      folder, DROP_IN_CALLS, {"MESHLA_CONFIG=tuning.toml", "GTEST_FILTER=DropIn/*"}, 6));
}

// The C program ends with blacs_exit(1) and MPI_Finalize, the Fortran one with blacs_exit(0).
TEST(DropIn, ServesTheExamplesWhenLinkedAhead) {
  for (const auto& [program, routine] :
       {std::pair(C_EXAMPLE, "pdgesv"), {FORTRAN_EXAMPLE, "pdposv"}}) {
    const TempDir folder;
    const Counted run = run_counted(folder, program);
    EXPECT_THAT(run.outcome.out, HasSubstr("solved"));
    EXPECT_EQ(run.calls, nlohmann::json({{routine, {{"native", 1}, {"forwarded", 0}}}}));
  }
}

TEST(DropIn, NamesABackendThatDoesNotExist) {
  const Outcome outcome =
      run_program({C_EXAMPLE}, {.ranks = 2, .environment = {"MESHLA_BACKEND=abacus"}});
  EXPECT_NE(outcome.exit_code, 0);
  EXPECT_THAT(outcome.err, HasSubstr("no backend 'abacus'"));
}

}  // namespace
}  // namespace meshla::test
