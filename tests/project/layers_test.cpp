#include <gmock/gmock.h>

#include "tests/support/files.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

Outcome check_layers(const std::string& root) {
  return run_program({MESHLA_SOURCE_DIR "/tests/project/check_layers.sh", root});
}

TEST(Layers, TheSourcesKeepTheRules) {
  const Outcome outcome = check_layers(MESHLA_SOURCE_DIR);
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  EXPECT_EQ(outcome.err, "");
}

TEST(Layers, EachKindOfBreachIsFound) {
  const std::vector<std::pair<std::string, std::string>> breaches{
      {"apps/a.cpp", R"(#include "tests/support/files.hpp")"},
      {"apps/b.cpp", R"(#include "node_kernels/common/lu.hpp")"},
      {"dist/a.cpp", R"(#include "apps/cli/flags.hpp")"},
      {"dist/b.cpp", R"(#include "node_kernels/host/host_backend.hpp")"},
      {"dist/c.cpp", "#include <hwy/highway.h>"},
      {"dist/d.cpp", "cudaMalloc(&p, 8);"},
      {"dist/e.cpp", "athread_spawn(f);"},
      {"dist/f.cpp", R"(if (name != "host") stage();)"},
      {"dist/g.cpp", "MPI_Barrier(MPI_COMM_WORLD);"},
      {"dist/h.cpp", "std::exit(1);"},
      {"dist/include/meshla/grid.hpp", R"(#include "src/fail.hpp")"},
      {"node_kernels/a.cpp", "#include <mpi.h>"},
      {"node_kernels/b.cpp", R"(#include "meshla/grid.hpp")"},
      {"node_kernels/c.cpp", "dgemm_(a, b);"},
      {"src/a.hpp", R"(#include "node_kernels/backends.hpp")"},
      {"src/b.cpp", R"(#include "../dist/lane.hpp")"},
      {"src/c.cpp", "std::cerr << x;"},
  };
  const TempDir root;
  for (const auto& [file, line] : breaches) root.write(file, line);
  root.write("src/clean.cpp", "#include \"meshla/view.hpp\"  // Unlike MPI_Send.");

  const Outcome outcome = check_layers(root.path());
  EXPECT_EQ(outcome.exit_code, 1);
  for (const auto& [file, line] : breaches) EXPECT_THAT(outcome.out, testing::HasSubstr(file));
  EXPECT_THAT(outcome.out, testing::Not(testing::HasSubstr("clean.cpp")));
}

}  // namespace
}  // namespace meshla::test
