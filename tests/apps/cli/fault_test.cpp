// Whatever ends a job, it ends all ranks, is no success, and leaves the earlier output as it was.
#include <gmock/gmock.h>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

class Fault : public testing::Test {
 protected:
  /// Writing the result would take many seconds.
  Outcome run(std::vector<std::string> before, const std::string& rank_script = {}) const {
    before.insert(before.end(),
                  {MESHLA_MPIRUN, "-n", "2", "sh", "-c", rank_script + "\nexec \"$0\" \"$@\"",
                   meshla_program(), "transpose", "random:5000", "-o", output_});
    Outcome outcome =
        run_program(before, {.environment = {"OMPI_MCA_odls_base_sigkill_timeout=0"}});
    EXPECT_NE(outcome.exit_code, 0) << outcome;
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 1);
    EXPECT_EQ(read_file(output_), "earlier");
    return outcome;
  }

  TempDir folder_;
  std::string output_ = folder_.write("x.mtx.gz", "earlier");
};

TEST_F(Fault, ASignalWhileTheOutputIsWritten) {
  const std::string folder = std::filesystem::canonical(folder_.path());
  run({FAULT_SCRIPT, "KILL", "writer", folder});
  run({FAULT_SCRIPT, "KILL", "other", folder});
  run({FAULT_SCRIPT, "INT", "launcher", folder});
}

TEST_F(Fault, AnAllocationFailsOnOneRank) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer does not start under a limit on memory";
#endif
  const Outcome outcome =
      run({}, "if [ ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} = 1 ]; then ulimit -d 150000; fi");
  EXPECT_EQ(outcome.exit_code, 3);
  EXPECT_THAT(outcome.err, testing::HasSubstr("cannot allocate"));
}

}  // namespace
}  // namespace meshla::test
