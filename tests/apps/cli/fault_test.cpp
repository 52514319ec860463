// Whatever ends a job, it ends all ranks, is no success, and leaves the earlier output as it was.
#include <gmock/gmock.h>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

class Fault : public testing::Test {
 protected:
  /// Runs `command` on two ranks, each of which first runs `rank_script`.
  Outcome run(Words launcher, const Words& command, const std::string& rank_script = {}) const {
    launcher.insert(launcher.end(),
                    {MESHLA_MPIRUN, "-n", "2", "sh", "-c", rank_script + "\nexec \"$0\" \"$@\""});
    launcher.insert(launcher.end(), command.begin(), command.end());
    Outcome outcome =
        run_program(launcher, {.environment = {"OMPI_MCA_odls_base_sigkill_timeout=0"}});
    EXPECT_NE(outcome.exit_code, 0) << outcome;
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_), {}), 1) << outcome;
    EXPECT_EQ(read_file(output_), "earlier") << outcome;
    return outcome;
  }

  /// The earlier output takes 4 KiB of the disk.
  void expect_full_disk(const std::string& kibibytes, const Words& command) const {
    if (run_program({"unshare", "-Urm", "true"}).exit_code != 0) {
      GTEST_SKIP() << "a small disk needs a user namespace";
    }
    const Outcome outcome = run({"unshare", "-Urm", FULL_DISK_SCRIPT, kibibytes, folder_}, command);
    EXPECT_EQ(outcome.exit_code, 3) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("x.mtx.gz\": cannot write: No space left on device"));
  }

  TempDir dir_;
  std::string output_ = dir_.write("out/x.mtx.gz", "earlier");
  std::string folder_ = std::filesystem::canonical(dir_.file("out"));
};

class FaultOfProgram : public Fault, public testing::WithParamInterface<std::string> {
 protected:
  /// It is far from done when it starts to write. A large one takes 100 MB on each rank.
  Words command(bool large = false) const {
    if (GetParam() == "transpose") {
      return {meshla_program(), "transpose", large ? "random:5000" : "random:2000", "-o", output_};
    }
    if (GetParam() == "solve") {
      const std::string order = large ? "5000" : "200";
      return {
          meshla_program(), "solve", "spd:" + order, "--rhs", "random:" + order + "x10000", "-o",
          output_};
    }
    const std::string choices = "1\n2\n1\n4\n1\n2\n1\n1\n1\n1\n1\n1\n2\n64\n0\n0\n1\n8\n";
    return {HPL_PROGRAM,
            dir_.write("HPL.dat",
                       "\n\n" + output_ + "\n8\n1\n8000\n1\n144\n0\n1\n1\n2\n16\n" + choices)};
  }
};

TEST_P(FaultOfProgram, AKilledRank) {
  run({FAULT_SCRIPT, "KILL", "first", folder_}, command());
  run({FAULT_SCRIPT, "KILL", "last", folder_}, command());
}

TEST_P(FaultOfProgram, CtrlC) { run({FAULT_SCRIPT, "INT", "launcher", folder_}, command()); }

TEST_P(FaultOfProgram, AnAllocationFailsOnOneRank) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer does not start under a limit on memory";
#endif
  const Outcome outcome =
      run({}, command(/*large=*/true),
          "if [ ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} = 1 ]; then ulimit -d 150000; fi");
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_THAT(outcome.err, HasSubstr("cannot allocate"));
}

TEST_P(FaultOfProgram, AFullDisk) {
  expect_full_disk(GetParam() == "hpl" ? "4" : "900", command());
}

INSTANTIATE_TEST_SUITE_P(, FaultOfProgram, testing::Values("solve", "transpose", "hpl"),
                         [](const auto& test) { return test.param; });

TEST_F(Fault, AFullDiskUnderAHistoryOrATrace) {
  expect_full_disk("4", {meshla_program(), "solve", "poisson3d:9", "--history", output_});
  expect_full_disk("8", {meshla_program(), "solve", "random:400", "--trace", output_});
}

// The mesh writes as it runs, so the error reaches one rank in the middle of a factorization.
TEST_F(Fault, AnErrorOnOneRankAlone) {
  expect_full_disk(
      "64", {meshla_program(), "solve", "random:40", "--backend", "sunway", "--trace", output_});
}

}  // namespace
}  // namespace meshla::test
