#include <gtest/gtest.h>

#include <algorithm>

#include "src/machine.hpp"
#include "tests/support/program.hpp"

namespace meshla::test {
namespace {

/// `wrapper` is a command that sets something and then runs its arguments.
int threads_used(int ranks, const std::vector<std::string>& wrapper = {}) {
  std::vector<std::string> command{"env", "-u", "OMP_NUM_THREADS"};
  command.insert(command.end(), wrapper.begin(), wrapper.end());
  command.emplace_back(THREAD_PROBE);
  const Outcome outcome = run_program(command, {.ranks = ranks});
  EXPECT_EQ(outcome.exit_code, 0) << outcome;
  return std::stoi(outcome.out);
}

TEST(Threads, ByDefaultFillTheAllowedCoresAndNoMore) {
  const int physical = machine::count_cores(machine::allowed_cpus());
  const int cores = std::min(physical, machine::cpu_quota().value_or(physical));
  for (const int ranks : {1, 2, 3}) {
    const int used = threads_used(ranks);
    EXPECT_LE(used, std::max(cores, ranks)) << ranks << " ranks";
    EXPECT_GE(used, std::min(cores, 2)) << ranks << " ranks";
  }
}

TEST(Threads, HeedTheCpuMask) {
  const std::string cpu = std::to_string(machine::allowed_cpus().back());
  EXPECT_EQ(threads_used(1, {"taskset", "-c", cpu}), 1);
  EXPECT_EQ(threads_used(2, {"taskset", "-c", cpu}), 2);
}

TEST(Threads, HeedOmpNumThreads) { EXPECT_EQ(threads_used(1, {"OMP_NUM_THREADS=1"}), 1); }

}  // namespace
}  // namespace meshla::test
