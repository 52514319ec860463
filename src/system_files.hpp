#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <vector>

namespace meshla::machine {

/// Answers the questions of machine.hpp from Linux's /proc and /sys, with control groups of
/// version 1, version 2 or both. A file that is missing sets no limit.
class SystemFiles {
 public:
  /// `root` stands for "/". The process's groups are looked up once, their values on each call.
  explicit SystemFiles(std::filesystem::path root);

  int count_cores(const std::vector<int>& cpus) const;
  std::optional<int> cpu_quota() const;
  std::size_t available_memory() const;

 private:
  std::filesystem::path root_;
  // The directories of the process's own group and of those ancestors that it can see.
  std::vector<std::filesystem::path> unified_groups_;
  std::vector<std::filesystem::path> v1_cpu_groups_;
  std::vector<std::filesystem::path> v1_memory_groups_;
};

}  // namespace meshla::machine
