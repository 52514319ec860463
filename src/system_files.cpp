#include "src/system_files.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <utility>

namespace meshla::machine {
namespace {

namespace fs = std::filesystem;

using Count = std::int64_t;
using Table = std::map<std::string, Count>;
constexpr Count unlimited = std::numeric_limits<Count>::max();

/// The number that a file starts with. "max", -1 and a missing file all give `otherwise`.
Count read_count(const fs::path& file, Count otherwise) {
  Count value = 0;
  return std::ifstream(file) >> value && value >= 0 ? value : otherwise;
}

/// A file whose lines each start with a name and a number.
Table read_table(const fs::path& file) {
  Table table;
  std::ifstream in(file);
  std::string name;
  Count value = 0;
  while (in >> name >> value) {
    table[name] = value;
    in.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return table;
}

Count value_or(const Table& table, const std::string& name, Count otherwise) {
  const auto found = table.find(name);
  return found == table.end() ? otherwise : found->second;
}

bool list_holds(const std::string& comma_list, const std::string& item) {
  return (',' + comma_list + ',').find(',' + item + ',') != std::string::npos;
}

// In the next two, an empty `controller` stands for the one hierarchy of version 2.

/// From lines such as "4:cpu,cpuacct:/slurm/job_7" and "0::/user.slice".
std::optional<fs::path> own_group(const fs::path& root, const std::string& controller) {
  std::ifstream in(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (getline(in, id, ':') && getline(in, controllers, ':') && getline(in, group)) {
    if (list_holds(controllers, controller)) return group;
  }
  return std::nullopt;
}

std::vector<fs::path> group_directories(const fs::path& root, const std::string& controller) {
  const std::optional<fs::path> group = own_group(root, controller);
  if (!group) return {};

  std::vector<fs::path> directories;
  std::ifstream in(root / "proc/self/mountinfo");
  for (std::string line; getline(in, line);) {
    std::istringstream fields(line);
    std::string word;
    std::string top_group;
    std::string mount_point;
    std::string type;
    std::string options;
    fields >> word >> word >> word >> top_group >> mount_point;
    while (word != "-" && fields >> word) continue;
    fields >> type >> word >> options;
    const bool serves = controller.empty() ? type == "cgroup2"
                                           : type == "cgroup" && list_holds(options, controller);

    // A container's mount shows only the groups from `top_group` down.
    const fs::path below = group->lexically_relative(top_group);
    if (!serves || below.empty() || *below.begin() == "..") continue;
    directories.push_back(root / fs::path(mount_point).relative_path());
    for (const fs::path& name : below) {
      if (name != ".") directories.push_back(directories.back() / name);
    }
  }
  return directories;
}

/// The kernel drops cached files before it enforces a limit, so they do not count as used.
Count headroom(Count limit, Count used, Count cached_files) {
  return std::max<Count>(limit - std::max<Count>(used - cached_files, 0), 0);
}

Count unified_headroom(const fs::path& group) {
  const Count limit = std::min(read_count(group / "memory.max", unlimited),
                               read_count(group / "memory.high", unlimited));
  if (limit == unlimited) return unlimited;
  Table stat = read_table(group / "memory.stat");
  return headroom(limit, read_count(group / "memory.current", 0),
                  stat["active_file"] + stat["inactive_file"]);
}

Count v1_headroom(const fs::path& group) {
  Table stat = read_table(group / "memory.stat");
  // The second also covers ancestors outside the mount.
  const Count limit = std::min(read_count(group / "memory.limit_in_bytes", unlimited),
                               value_or(stat, "hierarchical_memory_limit", unlimited));
  return headroom(limit, read_count(group / "memory.usage_in_bytes", 0),
                  stat["total_active_file"] + stat["total_inactive_file"]);
}

}  // namespace

SystemFiles::SystemFiles(fs::path root)
    : root_(std::move(root)),
      unified_groups_(group_directories(root_, "")),
      v1_cpu_groups_(group_directories(root_, "cpu")),
      v1_memory_groups_(group_directories(root_, "memory")) {}

int SystemFiles::count_cores(const std::vector<int>& cpus) const {
  std::set<Count> first_threads;
  for (const int cpu : cpus) {
    const fs::path directory = root_ / "sys/devices/system/cpu" / ("cpu" + std::to_string(cpu));
    first_threads.insert(read_count(directory / "topology/thread_siblings_list", cpu));
  }
  return static_cast<int>(first_threads.size());
}

std::optional<int> SystemFiles::cpu_quota() const {
  std::optional<int> cores;
  const auto limit_to = [&](Count quota, Count period) {
    if (quota <= 0 || period <= 0) return;
    const auto allowed = static_cast<int>((quota + period - 1) / period);
    cores = std::min(allowed, cores.value_or(allowed));
  };
  for (const fs::path& group : unified_groups_) {
    Count quota = 0;
    Count period = 0;
    if (std::ifstream(group / "cpu.max") >> quota >> period) limit_to(quota, period);
  }
  for (const fs::path& group : v1_cpu_groups_) {
    limit_to(read_count(group / "cpu.cfs_quota_us", 0), read_count(group / "cpu.cfs_period_us", 0));
  }
  return cores;
}

std::size_t SystemFiles::available_memory() const {
  constexpr Count kib = 1024;
  Count bytes =
      kib * value_or(read_table(root_ / "proc/meminfo"), "MemAvailable:", unlimited / kib);
  for (const fs::path& group : unified_groups_) bytes = std::min(bytes, unified_headroom(group));
  for (const fs::path& group : v1_memory_groups_) bytes = std::min(bytes, v1_headroom(group));
  return static_cast<std::size_t>(bytes);
}

}  // namespace meshla::machine
