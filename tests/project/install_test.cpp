#include <gmock/gmock.h>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string output_of(const std::vector<std::string>& command, const Launch& launch = {}) {
  const Outcome outcome = run_program(command, launch);
  EXPECT_EQ(outcome.exit_code, 0) << testing::PrintToString(command) << outcome;
  return outcome.out;
}

/// An installation that was moved afterwards, so that no absolute path in it can be right.
class Installed : public testing::Test {
 protected:
  void SetUp() override {
    // Naming the component spares the manifest of a real installation.
    output_of({CMAKE_COMMAND, "--install", MESHLA_BINARY_DIR, "--component", "Unspecified",
               "--prefix", work_.file("first")});
    std::filesystem::rename(work_.file("first"), prefix_);
  }

  TempDir work_;
  std::string prefix_ = work_.file("moved");
};

TEST_F(Installed, TheProgramRunsOutsideTheCheckout) {
  const std::string program = prefix_ + "/bin/meshla";
  EXPECT_THAT(output_of({"ldd", program}), Not(HasSubstr(MESHLA_BINARY_DIR "/")));
  EXPECT_THAT(output_of({"env", "-C", work_.path(), program, "solve", "random:100", "--json"},
                        {.ranks = 2}),
              HasSubstr(R"("ok")"));
}

TEST_F(Installed, AnotherProjectFindsAndUsesTheLibrary) {
  const std::string build = work_.file("build");
  output_of({CMAKE_COMMAND, "-S", CONSUMER_DIR, "-B", build, "-C", CONSUMER_SETTINGS,
             "-DCMAKE_PREFIX_PATH=" + prefix_});
  output_of({CMAKE_COMMAND, "--build", build});
  EXPECT_EQ(output_of({build + "/consumer"}, {.ranks = 2}), "x = 0.5 on 2 ranks\n");
}

TEST_F(Installed, PkgConfigGivesTheFlagsForMpicxx) {
  const std::string program = work_.file("consumer");
  output_of({"sh", "-c", R"($0 $1 "$2" -o "$3" $(pkg-config --cflags --libs meshla))", MPI_COMPILER,
             COMPILER_FLAGS, std::string(CONSUMER_DIR) + "/consumer.cpp", program},
            {.environment = {"PKG_CONFIG_PATH=" + prefix_ + "/" LIBRARY_DIR "/pkgconfig"}});
  EXPECT_EQ(output_of({program}, {.ranks = 2}), "x = 0.5 on 2 ranks\n");
}

}  // namespace
}  // namespace meshla::test
