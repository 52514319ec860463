#include "src/machine.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "src/system_files.hpp"
#include "tests/support/files.hpp"

namespace meshla::machine {
namespace {

constexpr std::size_t host_available = std::size_t{8000} * 1024;

class MockSystem : public testing::Test {
 protected:
  void SetUp() override {
    root_.write("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 100 kB\nMemAvailable:   8000 kB\n");
  }

  void use_v2(std::string_view group) {
    root_.write("proc/self/cgroup", fmt::format("0::{}\n", group));
    root_.write("proc/self/mountinfo",
                "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                "30 21 0:26 / /sys/fs/cgroup rw shared:4 master:1 - cgroup2 cgroup2 rw\n");
  }

  /// The mounts show the groups from `top` down, beside a version 2 hierarchy with no controllers.
  void use_v1(std::string_view group, std::string_view top) {
    root_.write("proc/self/cgroup",
                fmt::format("5:cpuset:/other\n4:memory:{0}\n3:cpu,cpuacct:{0}\n0::/\n", group));
    root_.write("proc/self/mountinfo",
                fmt::format("31 30 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
                            "32 30 0:28 {0} /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                            "33 30 0:29 {0} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
                            "34 30 0:30 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n",
                            top));
  }

  void set(std::string_view file, std::string_view value) {
    root_.write(fmt::format("sys/fs/cgroup/{}", file), fmt::format("{}\n", value));
  }

  SystemFiles files() const { return SystemFiles(root_.path()); }

  test::TempDir root_;
};

TEST_F(MockSystem, WithoutControlGroupsTheHostDecides) {
  EXPECT_EQ(files().available_memory(), host_available);
  EXPECT_EQ(files().cpu_quota(), std::nullopt);
}

TEST_F(MockSystem, GroupsWithoutLimitsLeaveItToTheHost) {
  use_v2("/job");
  set("job/memory.max", "max");
  set("job/memory.current", "5000");
  set("job/cpu.max", "max 100000");
  EXPECT_EQ(files().available_memory(), host_available);
  EXPECT_EQ(files().cpu_quota(), std::nullopt);

  use_v1("/job", "/");
  set("memory/job/memory.limit_in_bytes", "9223372036854771712");
  set("cpu/job/cpu.cfs_quota_us", "-1");
  set("cpu/job/cpu.cfs_period_us", "100000");
  EXPECT_EQ(files().available_memory(), host_available);
  EXPECT_EQ(files().cpu_quota(), std::nullopt);
}

TEST_F(MockSystem, V2CountsSharedMemoryAsUsedButNotCachedFiles) {
  use_v2("/job");
  set("job/memory.max", "10000");
  set("job/memory.current", "9000");
  set("job/memory.stat", "anon 2000\nfile 7000\nshmem 1000\ninactive_file 4000\nactive_file 2000");
  EXPECT_EQ(files().available_memory(), 7000);
  set("job/memory.high", "8000");
  EXPECT_EQ(files().available_memory(), 5000);
  set("job/memory.high", "2000");
  EXPECT_EQ(files().available_memory(), 0);
}

TEST_F(MockSystem, V2HeedsTheTightestAncestor) {
  use_v2("/slurm/job:7/task");
  set("slurm/job:7/task/memory.max", "5000");
  set("slurm/job:7/task/cpu.max", "800000 100000");
  set("slurm/job:7/memory.max", "20000");
  set("slurm/job:7/memory.current", "17000");
  set("slurm/cpu.max", "250000 100000");
  EXPECT_EQ(files().available_memory(), 3000);
  EXPECT_EQ(files().cpu_quota(), 3);
}

TEST_F(MockSystem, V2InAContainerHasItsLimitsAtTheTop) {
  use_v2("/");
  set("memory.max", "4096");
  set("cpu.max", "10000 100000");
  EXPECT_EQ(files().available_memory(), 4096);
  EXPECT_EQ(files().cpu_quota(), 1);
}

TEST_F(MockSystem, V1HeedsAncestorsAndTheirCachedFiles) {
  use_v1("/job/task", "/");
  set("memory/job/task/memory.limit_in_bytes", "50000");
  set("memory/job/memory.limit_in_bytes", "10000");
  set("memory/job/memory.usage_in_bytes", "9000");
  set("memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 3000\ntotal_active_file 500");
  set("cpu/job/cpu.cfs_quota_us", "200000");
  set("cpu/job/cpu.cfs_period_us", "100000");
  EXPECT_EQ(files().available_memory(), 4500);
  EXPECT_EQ(files().cpu_quota(), 2);
}

TEST_F(MockSystem, V1InAContainerSeesLimitsAboveItsMount) {
  use_v1("/docker/abc/task", "/docker/abc");
  set("memory/task/memory.limit_in_bytes", "9000");
  EXPECT_EQ(files().available_memory(), 9000);
  set("memory/memory.stat", "hierarchical_memory_limit 6000");
  EXPECT_EQ(files().available_memory(), 6000);
}

TEST_F(MockSystem, TheMountOfAnotherGroupSetsNoLimit) {
  use_v1("/mine", "/theirs");
  set("memory/memory.limit_in_bytes", "9000");
  EXPECT_EQ(files().available_memory(), host_available);
}

TEST_F(MockSystem, ThreadsOfOneCoreCountOnce) {
  for (const auto& [cpu, siblings] : {std::pair{0, "0,4"}, {4, "0,4"}, {2, "2-3"}, {3, "2-3"}}) {
    root_.write(fmt::format("sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu),
                siblings);
  }
  EXPECT_EQ(files().count_cores({0, 4}), 1);
  EXPECT_EQ(files().count_cores({0, 2, 3, 4}), 2);
  EXPECT_EQ(files().count_cores({3, 4, 8, 9}), 4);
}

TEST(Machine, AllowedCpusFollowTheThreadsMask) {
  const std::vector<int> all = allowed_cpus();
  ASSERT_FALSE(all.empty());
  EXPECT_TRUE(std::is_sorted(all.begin(), all.end()));
  std::thread([&] {
    cpu_set_t last{};
    CPU_SET(all.back(), &last);
    ASSERT_EQ(sched_setaffinity(0, sizeof(last), &last), 0);
    EXPECT_EQ(allowed_cpus(), std::vector{all.back()});
  }).join();
}

TEST(Machine, AvailableMemoryIsPartOfThePhysicalMemory) {
  EXPECT_GT(available_memory(), 0);
  EXPECT_LE(available_memory(), sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
}

TEST(Machine, DescribesBytes) {
  EXPECT_EQ(describe_bytes(1023), "1023 bytes");
  EXPECT_EQ(describe_bytes(1610612736), "1.50 GiB (1610612736 bytes)");
  EXPECT_EQ(describe_bytes(0x1p70), "1024.00 EiB (1180591620717411303424 bytes)");
}

}  // namespace
}  // namespace meshla::machine
